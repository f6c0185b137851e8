import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from attncli.app.load import load
from attncli.app.predictions import evaluate
from attncli.base.errors import UserError
from attncli.base.settings import flag
from attncli.cli.options import complete, example, model_options, options_of, plugin_options, regions, typed
from attncli.search.settings import SearchSettings
from attncli.training.settings import Settings

if TYPE_CHECKING:
    from attncli.app.evaluate import Summary

_FOR_SCORING = ("data", "images", "dataset", "options", "metrics", "out", "overwrite")
_FOR_LOADING = ("device", "precision", "compile")


@click.command(
    "evaluate",
    epilog=example(
        "attn evaluate --split val",
        "attn evaluate --model starter --data flickr8k/ --metrics cider,clipscore --out results.json",
        "attn evaluate --predictions results.json --data flickr8k/ --format json",
    ),
)
@click.option("--split", type=click.Choice(["val", "test", "all"]),
              help="By default test, or all of a --data that has no split.")  # fmt: skip
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option("--metrics", metavar="NAMES", shell_complete=complete("metric"),
              help="With commas. By default bleu,rouge_l,cider,exact_match.")  # fmt: skip
@click.option("--predictions", type=click.Path(), metavar="FILE",
              help="Score these captions, not a model's: COCO results, JSON Lines or CSV.")  # fmt: skip
@click.option("--out", type=click.Path(), metavar="FILE",
              help="Write each picture's caption and scores: .json (COCO), .jsonl or .csv.")  # fmt: skip
@click.option("--overwrite", is_flag=True, help="Replace --out if it exists.")
@click.option("--data", type=click.Path(), help="Folder or caption file. By default the run's own.")
@options_of(Settings, only=["images", "dataset"])
@regions
@plugin_options
@options_of(SearchSettings, skip=["n_best"])
@model_options
def command(split: str | None, form: str, predictions: str | None, **rest: Any) -> None:
    """Score a model's captions, or a file's, against the true ones."""
    for_model = typed(rest)
    scoring = {name: for_model.pop(name) for name in _FOR_SCORING if name in for_model}
    if predictions is None:
        scores = _of_model(split, scoring, **for_model)
    elif for_model:
        extra = "model" if "models" in for_model else min(for_model)
        raise UserError(f"--predictions are scored with no model. Drop {flag(extra)}.")
    else:
        scores = evaluate(predictions, split, **scoring)
    print(json.dumps(scores) if form == "json" else "\n".join(_lines(scores)))


def _of_model(
    split: str | None,
    scoring: dict[str, Any],
    models: tuple[str, ...] = (),
    regions: Path | None = None,
    **how: Any,
) -> "Summary":
    loading = {name: how.pop(name) for name in _FOR_LOADING if name in how}
    return load(*models, **loading).evaluate(split, how, regions, **scoring)


def _lines(scores: "Summary") -> Iterator[str]:
    from attncli.scoring.scores import shown

    for name in (name for name in scores.labels if name in scores):
        figure = f"{scores[name]:,}" if name == "images" else shown(scores[name])
        line = f"{scores.labels[name]:<16}{figure:>9}"
        if (constant := f"constant_{name}") in scores:
            line += f"    (constant caption: {shown(scores[constant])})"
        yield line
