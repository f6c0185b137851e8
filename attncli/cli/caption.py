from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from attncli.app.load import load
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.cli.options import example, model_options, options_of, typed
from attncli.cli.results import fail_at_the_end, readable
from attncli.render import listing
from attncli.render.listing import Listed
from attncli.search.settings import SearchSettings

if TYPE_CHECKING:
    from attncli.app.captions import Caption
    from attncli.app.library.destinations import Destination

_STDIN = Path("-")


@click.command(
    "caption",
    epilog=example(
        "attn caption photo.jpg",
        "attn caption holiday/ --model runs/my-run --out captions.csv",
        'attn caption holiday/ --format txt --prefix "A photo of"',
        "find . -name '*.jpg' | attn caption - --format jsonl",
    ),
)
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="IMAGE|FOLDER...|-"
)
@click.option("--format", "form", type=click.Choice([*listing.FORMATS, "txt"]),
              help="txt writes a file beside each picture. By default text, or as --out ends.")  # fmt: skip
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE",
              help="Add to this .jsonl or .csv file the pictures that it lacks.")  # fmt: skip
@click.option("--ending", metavar=".TXT", help="Of the files that --format txt writes. By default .txt.")
@click.option(
    "--overwrite", is_flag=True, help="Replace the captions that are there, instead of skipping them."
)
@click.option("--min-confidence", type=click.FloatRange(0, 1), default=0, metavar="X",
              help="Leave out captions with a lower confidence, from 0 to 1.")  # fmt: skip
@options_of(SearchSettings)
@model_options
def command(
    paths: tuple[Path, ...], form: str | None, out: Path | None, ending: str | None, overwrite: bool,
    min_confidence: float, models: tuple[str, ...], device: str, precision: str, compile: bool, **how: Any,
) -> None:  # fmt: skip
    """Caption pictures, those in folders, or with - those whose paths come on standard input."""
    from attncli.app.library.destinations import destination

    target = destination(form, out, ending, overwrite)
    open_model = partial(load, *models, device=device, precision=precision, compile=compile)
    if _STDIN not in paths:
        _caption_all(paths, target, open_model, min_confidence, typed(how))
    elif len(paths) > 1 or form == "coco":
        raise UserError("- goes with no other path, and not with --format coco, whose ids need all names.")
    else:
        target.write(_as_they_come(target, open_model(), min_confidence, typed(how)))


def _caption_all(
    paths: tuple[Path, ...], target: "Destination", open_model: Callable, least: float, how: dict[str, Any]
) -> None:
    from attncli.data.pictures import find_pictures

    every = find_pictures(paths)
    pictures, ids = target.left_of(every), listing.coco_ids(every)
    if skipped := len(every) - len(pictures):
        terminal.say(
            f"Skipping {skipped:,} of {len(every):,} pictures, which have captions. See --overwrite."
        )
    if pictures:
        model = open_model()
        captions = model.confident(readable(model.stream(pictures, maps=False, **how), len(pictures)), least)
        target.write(_listed(caption)._replace(coco_id=ids[caption.image]) for caption in captions)


def _as_they_come(target: "Destination", model: Any, least: float, how: dict[str, Any]) -> Iterator[Listed]:
    """A program may wait for the answer to each path, so on stdout one with no caption gets a line too."""
    from attncli.app.library.arrivals import arrivals
    from attncli.app.library.destinations import Printed
    from attncli.data.pictures import find_pictures

    list(model.confident(model.stream([], **how), least))  # wrong options are refused before any path comes
    count = 0
    for paths in arrivals(click.get_binary_stream("stdin")):
        pictures = target.left_of(find_pictures(paths))
        for caption in model.stream(pictures, maps=False, first=count, **how):
            if caption.error:
                terminal.warn(caption.error)
                fail_at_the_end("Some pictures could not be read.")
            if caption and not (least and caption.confidence < least):
                yield _listed(caption)
            elif isinstance(target, Printed):
                yield Listed(str(caption.image), "", [], None, caption.error or "Its confidence is too low.")
        count += len(pictures)


def _listed(caption: "Caption") -> Listed:
    return Listed(
        str(caption.image), "", [(caption.text, caption.score), *caption.alternatives], caption.confidence
    )
