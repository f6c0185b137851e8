from pathlib import Path
from typing import Any

import click

from attncli.app.load import load
from attncli.cli.options import example, model_options, options_of, typed
from attncli.cli.results import readable
from attncli.render import listing
from attncli.search.settings import SearchSettings


@click.command(
    "caption",
    epilog=example(
        "attn caption photo.jpg", "attn caption holiday/ --model runs/my-run --format csv > captions.csv"
    ),
)
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="IMAGE|FOLDER...")
@click.option("--format", "form", type=click.Choice(list(listing.FORMATS)), default="text", show_default=True)
@click.option("--min-confidence", type=click.FloatRange(0, 1), default=0, metavar="X",
              help="Leave out captions with a lower confidence, from 0 to 1.")  # fmt: skip
@options_of(SearchSettings)
@model_options
def command(
    paths: tuple[Path, ...],
    form: str,
    min_confidence: float,
    models: tuple[str, ...],
    device: str,
    precision: str,
    compile: bool,
    **how: Any,
) -> None:
    """Caption pictures, and those in folders."""
    from attncli.data.pictures import find_pictures

    pictures = find_pictures(paths)
    ids: dict[Any, int | str] = listing.coco_ids(pictures)
    predictor = load(*models, device=device, precision=precision, compile=compile)
    captions = readable(predictor.stream(pictures, maps=False, **typed(how)), len(pictures))
    rows = (
        listing.Listed(
            str(each.image), ids[each.image], [(each.text, each.score), *each.alternatives], each.confidence
        )
        for each in predictor.confident(captions, min_confidence)
    )
    for line in listing.FORMATS[form](rows):
        print(line, flush=True)
