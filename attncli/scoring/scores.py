"""Corpus scores, built from a row of numbers for each picture so that they can be resampled."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from attncli.api import Truth
from attncli.base import terminal
from attncli.base.cider import CiderD
from attncli.scoring.metrics import Meter, as_rows
from attncli.scoring.texts import ScoredText
from attncli.text.pieces import tidy

_CONSTANT_TRIALS = 8000  # captions × pictures that are scored exactly


class References:
    """Some metrics, prepared once for these pictures and any number of systems."""

    def __init__(self, truths: Sequence[Truth], meters: Sequence[Meter]) -> None:
        self.truths, self.meters = truths, meters
        for meter in meters:
            meter.metric.prepare(truths)

    def score(self, captions: Sequence[str]) -> "Scores":
        """One caption for each picture."""
        rows: dict[Meter, list[Any]] = {meter: [] for meter in self.meters}
        texts = map(cache(ScoredText), captions)
        for truth, text in zip(terminal.counted("Scoring", self.truths), texts, strict=True):
            for meter, measured in rows.items():
                measured.extend(meter.measure(truth, [text]))
        return Scores(captions, {meter: as_rows(measured) for meter, measured in rows.items()})

    def best_constant(self) -> dict[str, Any]:
        """The true caption that has the best CIDEr-D when it is said of every picture, with its scores."""
        pictures = [[caption.ngrams for caption in truth.captions] for truth in self.truths]
        cider, everything = CiderD(pictures), [grams for picture in pictures for grams in picture]
        candidates = {caption: caption.ngrams for truth in self.truths for caption in truth.captions}
        estimates = dict(zip(candidates, cider.typicality(candidates.values(), everything), strict=True))
        tried = max(5, _CONSTANT_TRIALS // len(pictures))
        likely = sorted(candidates, key=estimates.__getitem__)[-tried:]
        scores = [cider.scores([text.ngrams for text in likely], picture) for picture in pictures]
        best = likely[np.sum(scores, 0).argmax()]
        return {"caption": tidy(best)} | self.score([best] * len(pictures)).summary()


class Scores:
    """Every score is ×100, and None where it is undefined."""

    def __init__(self, captions: Sequence[str], rows: Mapping[Meter, np.ndarray]) -> None:
        self.captions, self._rows = captions, rows

    def summary(self) -> dict[str, Any]:
        count = len(self.captions)
        return self._of(slice(None)) | {"distinct": 100 * len(set(self.captions)) / count, "images": count}

    def of_picture(self, index: int) -> dict[str, float | None]:
        return self._of(slice(index, index + 1))

    def resampled(self, name: str, times: int = 1000) -> np.ndarray:
        """One score on `times` bootstrap samples. Models on the same pictures get the same samples."""
        meter = next(meter for meter in self._rows if name in meter.labels)
        random, n = np.random.default_rng(0), len(self.captions)
        weights = (np.bincount(random.integers(n, size=n), minlength=n) / n for _ in range(times))
        return np.array([meter.scores(weight @ self._rows[meter])[name] for weight in weights])

    def _of(self, pictures: slice) -> dict[str, float | None]:
        scores: dict[str, float] = {}
        for meter, rows in self._rows.items():
            scores |= meter.scores(rows[pictures].mean(0))
        return {name: score if math.isfinite(score) else None for name, score in scores.items()}


def warn_if_constant(summary: dict[str, Any], who: str = "the model") -> None:
    count = summary["images"]
    if count > 1 and round(summary["distinct"] * count / 100) == 1:
        terminal.warn(
            f"Warning: {who} gives one caption to all {count:,} pictures, so its scores do not show "
            "that it has learnt to tell them apart."
        )


def shown(score: float | None) -> str:
    return "undefined" if score is None else f"{score:,.1f}"


def headline(summary: dict[str, Any]) -> str:
    """Of the default metrics."""
    return f"BLEU-4 {shown(summary['bleu4'])}, CIDEr {shown(summary['cider'])}"
