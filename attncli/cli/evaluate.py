import json
from typing import Any

import click

import attncli
from attncli.cli.options import example, model_options, options_of, plugin_options, typed
from attncli.model.decoding import Decoding
from attncli.training.settings import Settings

_DATA = ("data", "images", "dataset", "options")


@click.command(
    "evaluate",
    epilog=example(
        "attn evaluate --split val", "attn evaluate --model starter --data flickr8k/ --format json"
    ),
)
@click.option("--split", type=click.Choice(["val", "test", "all"]), default="test", show_default=True)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option("--data", type=click.Path(), help="Folder or caption file. By default the run's own.")
@options_of(Settings, only=["images", "dataset"])
@plugin_options
@options_of(Decoding, skip=["n_best"])
@model_options
def command(
    split: str, form: str, models: tuple[str, ...], device: str, precision: str, compile: bool, **rest: Any
) -> None:
    """Score a model's captions against the true ones."""
    from attncli.metrics.scores import LABELS

    how = typed(rest)
    data = {name: how.pop(name) for name in _DATA if name in how}
    scores = attncli.load(*models, device=device, precision=precision, compile=compile).evaluate(
        split, how, **data
    )
    if form == "json":
        print(json.dumps(scores))
        return
    for name, label in LABELS.items():
        if name in scores:
            print(f"{label:<12}{scores[name]:>8,.{0 if name == 'images' else 1}f}")
