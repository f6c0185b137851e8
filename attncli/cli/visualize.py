from pathlib import Path
from typing import Any

import click

from attncli.app.load import load_runs
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.cli.options import example, model_options, options_of, overwrite, typed
from attncli.cli.results import readable
from attncli.search.settings import SearchSettings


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
              help="Its ending chooses the form: .png, .pdf, .svg, .gif, .html or .npz.")  # fmt: skip
@overwrite
@click.option("--text", help="Show your own sentence instead of the model's.")
@click.option("--raw", is_flag=True, help="Draw the attention's own weights instead of the evidence.")
@click.option(
    "--layer", type=int, metavar="N", help="Raw weights of this layer, from 1. By default the last."
)
@click.option(
    "--head", type=int, metavar="N", help="Raw weights of this head, from 1. By default their mean."
)
@options_of(SearchSettings, skip=["n_best"])
@model_options
def command(
    path: Path, out: Path | None, overwrite: bool, text: str | None, raw: bool, layer: int | None,
    head: int | None, models: tuple[str, ...], device: str, precision: str, compile: bool, **how: Any,
) -> None:  # fmt: skip
    """Draw where in the picture the evidence for each word is."""
    from attncli.app.visualize import check_out, default_name, save_scenes
    from attncli.data.pictures import find_pictures

    pictures = find_pictures([path])
    out = out or default_name(path)
    check_out(out, pictures, overwrite)
    predictor = load_runs(*models, device=device, precision=precision, compile=compile)
    if text is None:
        results = predictor.stream(pictures, **typed(how))
    else:
        results = predictor.stream_text(pictures, text)
    captions = list(readable(results, len(pictures)))
    if not captions:
        raise UserError("There is nothing to draw.")
    scenes = (caption.scene(layer, head, raw) for caption in terminal.counted("Drawing", captions))
    save_scenes(scenes, captions[0].attention, out)
    if len(captions) == 1:
        print(terminal.printable(captions[0].text))
    terminal.say(f"Wrote {out}")
