"""Scoring any system's captions, with no model."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from attncli.app.evaluate import Summary
    from attncli.scoring.metrics import Names


def evaluate(
    predictions: str | os.PathLike,
    split: str | None = None,
    *,
    metrics: "Names | None" = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    **data: Any,
) -> "Summary":
    """The scores of a file of captions, on what `data`, `images`, `dataset` and `options` name."""
    from attncli.app.evaluate import Evaluation, score_predictions

    evaluation = Evaluation(metrics, data, out, overwrite)
    return score_predictions(Path(predictions).expanduser(), split, evaluation, data)
