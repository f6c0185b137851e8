from pathlib import Path
from typing import Any

import click

import attncli
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.cli.caption import readable
from attncli.cli.options import example, model_options, options_of, typed
from attncli.model.decoding import Decoding


@click.command(
    "visualize",
    epilog=example(
        "attn visualize photo.jpg",
        'attn visualize photo.jpg --text "a dog on the grass" --out dog.gif',
        "attn visualize holiday/ --out holiday.html",
    ),
)
@click.argument("path", type=click.Path(path_type=Path), metavar="IMAGE|FOLDER")
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE",
              help="Its ending chooses the form: .png, .gif, .html, or .npz for raw weights.")  # fmt: skip
@click.option("--text", help="Show your own sentence instead of the model's.")
@click.option("--layer", type=int, metavar="N", help="The decoder's layer, from 1. By default the last.")
@click.option("--head", type=int, metavar="N", help="The attention's head, from 1. By default their mean.")
@options_of(Decoding, skip=["n_best"])
@model_options
def command(
    path: Path, out: Path | None, text: str | None, layer: int | None, head: int | None,
    models: tuple[str, ...], device: str, precision: str, compile: bool, **how: Any,
) -> None:  # fmt: skip
    """Draw where the model looks for each word."""
    from attncli.data.pictures import find_pictures
    from attncli.render import export

    pictures = find_pictures([path])
    out = out or export.default_name(path)
    export.check(out, pictures)
    model = attncli.load(*models, device=device, precision=precision, compile=compile)
    if text is None:
        captions = list(readable(model.stream(pictures, **typed(how)), len(pictures)))
    else:
        captions = [model.explain(picture, text) for picture in pictures]
    if not captions:
        raise UserError("There is nothing to draw.")
    export.save(captions, out, layer, head)
    if len(captions) == 1:
        print(terminal.printable(captions[0].text))
    terminal.say(f"Wrote {out}")
