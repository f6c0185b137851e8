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
@options_of(SearchSettings)
@model_options
def command(
    paths: tuple[Path, ...],
    form: str,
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
        listing.Listed(str(c.image), ids[c.image], [(c.text, c.score), *c.alternatives]) for c in captions
    )
    for line in listing.FORMATS[form](rows):
        print(line, flush=True)
