from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import attncli
from attncli.base import terminal
from attncli.cli.options import example, model_options, options_of, typed
from attncli.model.decoding import Decoding
from attncli.render import listing

if TYPE_CHECKING:
    from attncli.captions import Caption


@click.command(
    "caption",
    epilog=example(
        "attn caption photo.jpg", "attn caption holiday/ --model runs/my-run --format csv > captions.csv"
    ),
)
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="IMAGE|FOLDER...")
@click.option("--format", "form", type=click.Choice(list(listing.FORMATS)), default="text", show_default=True)
@options_of(Decoding)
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
    model = attncli.load(*models, device=device, precision=precision, compile=compile)
    for line in listing.FORMATS[form](
        readable(model.stream(pictures, maps=False, **typed(how)), len(pictures))
    ):
        print(line, flush=True)


def readable(results: Iterable["Caption | Exception"], total: int) -> Iterator["Caption"]:
    """The captions. A picture that cannot be read is named, and fails the command once it has finished."""
    failures = 0
    with terminal.progress("Captioning", total) as advance:
        for result in results:
            if isinstance(result, Exception):
                failures += 1
                terminal.warn(result)
            else:
                yield result
            advance(1)
    if failures:
        click.get_current_context().meta["attn.failed"] = (
            f"{failures:,} of {total:,} pictures could not be read."
        )
