import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from attncli.app.load import load
from attncli.cli.options import example, model_options, options_of, plugin_options, regions, typed
from attncli.search.settings import SearchSettings
from attncli.training.settings import Settings

_DATA = ("data", "images", "dataset", "options")


@click.command(
    "evaluate",
    epilog=example(
        "attn evaluate --split val", "attn evaluate --model starter --data flickr8k/ --format json"
    ),
)
@click.option("--split", type=click.Choice(["val", "test", "all"]),
              help="By default test, or all of a --data that has no split.")  # fmt: skip
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option("--data", type=click.Path(), help="Folder or caption file. By default the run's own.")
@options_of(Settings, only=["images", "dataset"])
@regions
@plugin_options
@options_of(SearchSettings, skip=["n_best"])
@model_options
def command(
    split: str | None,
    form: str,
    regions: Path | None,
    models: tuple[str, ...],
    device: str,
    precision: str,
    compile: bool,
    **rest: Any,
) -> None:
    """Score a model's captions against the true ones."""
    how = typed(rest)
    data = {name: how.pop(name) for name in _DATA if name in how}
    predictor = load(*models, device=device, precision=precision, compile=compile)
    scores = predictor.evaluate(split, how, regions, **data)
    print(json.dumps(scores) if form == "json" else "\n".join(_lines(scores)))


def _lines(scores: dict[str, Any]) -> Iterator[str]:
    from attncli.scoring.scores import LABELS, shown

    for name in (name for name in LABELS if name in scores):
        figure = f"{scores[name]:,}" if name == "images" else shown(scores[name])
        line = f"{LABELS[name]:<16}{figure:>9}"
        if (constant := f"constant_{name}") in scores:
            line += f"    (constant caption: {shown(scores[constant])})"
        yield line
