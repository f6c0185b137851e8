"""The checks of a metric."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from attncli import registry
from attncli.api import Truth
from attncli.data.corpus import Item
from attncli.data.truths import truths_of
from attncli.scoring.metrics import Meter
from attncli.scoring.scores import References
from attncli.scoring.texts import RewardedText, ScoredText
from attncli.testing.verdicts import require
from attncli.training.settings import Settings
from attncli.training.sources import read_corpus

_PICTURES = 8  # of the user's data
_SAMPLES = {
    "red": ["A red wall.", "a plain wall that is painted red"],
    "green": ["Green grass in a park.", "a field of green grass"],
    "blue": ["The sky is blue.", "a clear blue sky with no clouds"],
}
_ODD_CAPTIONS = ["", "...", "a", "一只狗", "a dog " * 100]


def items_to_try(data: str | Path | None) -> list[Item]:
    if data:
        return read_corpus(Settings.of({"data": data})).items[:_PICTURES]
    return [
        Item(f"{colour}.png", partial(Image.new, "RGB", (48, 32), colour), captions=captions)
        for colour, captions in _SAMPLES.items()
    ]


def _prepared(spec: registry.PluginSpec, truths: Sequence[Truth]) -> Meter:
    meter = Meter(spec)
    meter.metric.prepare(truths)
    return meter


def _scores(spec: registry.PluginSpec, items: Sequence[Item]) -> None:
    """Give each caption a finite number, or a row of them of one length, and each label a score."""
    references = References(truths_of(items, ScoredText), [meter := Meter(spec)])
    summary = references.score([item.captions[0] for item in items]).summary()
    require(summary[meter.main] is not None, f"{meter.main} is undefined for the true captions")


def _no_leak(spec: registry.PluginSpec, items: Sequence[Item]) -> None:
    """Measure each caption on its own, whatever comes with it or came before, and with no randomness."""
    truths = truths_of(items, ScoredText)
    meter, captions = _prepared(spec, truths), [truth.captions[0] for truth in truths]
    together = meter.rows(truths[0], captions)
    alone = np.concatenate([meter.rows(truths[0], [caption]) for caption in reversed(captions)])[::-1]
    require(np.allclose(together, alone, atol=1e-4, equal_nan=True), "a caption's result varies")


def _odd_captions(spec: registry.PluginSpec, items: Sequence[Item]) -> None:
    """Give finite numbers for any caption, an empty one too: self-critical training samples them."""
    truths = truths_of(items, RewardedText)
    meter = _prepared(spec, truths)
    for caption in map(RewardedText, _ODD_CAPTIONS):
        require(
            np.isfinite(meter.rows(truths[0], [caption])).all(), f"'{caption[:20]}' gets no finite number"
        )
        meter.rewards(truths[0], [caption])


CHECKS = {"scores": _scores, "no leak": _no_leak, "odd captions": _odd_captions}
