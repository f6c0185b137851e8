"""Choosing metric plugins by name, and calling them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from attncli import registry
from attncli.api import Text, Truth
from attncli.base.errors import UserError
from attncli.registry.options import declared

DEFAULT = ("attncli:bleu", "attncli:rouge_l", "attncli:cider", "attncli:exact_match")
PREFIX = "metric."

# What the core reports beside the metrics.
OTHER_LABELS = {
    "distinct": "Distinct", "pointing": "Pointing", "pointing_raw": "Pointing, raw",
    "pointing_centre": "Pointing, centre", "images": "Images",
}  # fmt: skip
_TAKEN = {*OTHER_LABELS, "caption", "image", "image_id"}

Names = str | type | Iterable[str | type]  # in a string, with commas


class Meter:
    """A metric plugin at work."""

    def __init__(self, spec: registry.PluginSpec) -> None:
        self.name, self.metric = spec.name, spec.build()
        self.labels: Mapping[str, str] = self.metric.labels or {spec.name: spec.name}
        self.main = list(self.labels)[-1]
        self.sign = -1 if self.metric.lower_is_better else 1

    def measure(self, truth: Truth, captions: Sequence[Text]) -> Sequence[Any]:
        """A number, or a row of them, for each caption."""
        results = self.metric.measure(truth, captions)
        if not (hasattr(results, "__len__") and len(results) == len(captions)):
            raise UserError(f"The metric '{self.name}' must give one result for each caption, in a list.")
        return results

    def rows(self, truth: Truth, captions: Sequence[Text]) -> np.ndarray:
        return as_rows(self.measure(truth, captions))

    def scores(self, means: np.ndarray) -> dict[str, float]:
        """×100, and NaN where undefined."""
        scores = self.metric.summarise(means)
        if len(scores) != len(self.labels):
            raise UserError(
                f"The metric '{self.name}' gives {len(scores)} score(s), but has {len(self.labels)} label(s)."
            )
        return {key: 100 * float(score) for key, score in zip(self.labels, scores, strict=True)}

    def rewards(self, truth: Truth, captions: Sequence[Text]) -> list[float]:
        """Higher is better. If one is undefined, the picture teaches nothing."""
        rewards = [self.sign * float(self.metric.reward(row)) for row in self.rows(truth, captions)]
        return rewards if np.isfinite(rewards).all() else [0.0] * len(rewards)


def as_rows(results: Sequence[Any]) -> np.ndarray:
    """[captions, numbers]"""
    return np.array(results, float).reshape(len(results), -1)


def choose_metrics(names: Names | None = None, options: Mapping[str, Any] | None = None) -> list[Meter]:
    """Each -o metric.… goes to the metrics that have it. Other kinds' options are passed over."""
    options = options or {}
    chosen = {name: options_of_metrics(name, options) for name in _listed(names)}
    for key in options:
        if key.startswith(PREFIX) and not any(key in own for own in chosen.values()):
            raise UserError(f"None of the chosen metrics has the option {key}. Check --metrics.")
    meters = [
        Meter(registry.choose("metric", name, {key.removeprefix(PREFIX): v for key, v in own.items()}))
        for name, own in chosen.items()
    ]
    _check_keys(meters)
    return meters


def options_of_metrics(names: Names | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `options` that any of these metrics has."""
    classes = [registry.find("metric", name).load() for name in _listed(names)]
    known = {PREFIX + option for loaded in classes for option in declared(loaded)}
    return {key: value for key, value in options.items() if key.replace("-", "_") in known}


def labels_of(meters: Iterable[Meter]) -> dict[str, str]:
    """The heading of each JSON key."""
    return {key: label for meter in meters for key, label in meter.labels.items()} | OTHER_LABELS


def _listed(names: Names | None) -> list[str]:
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",")]
    given = [names] if isinstance(names, type) else names or DEFAULT
    return [registry.known_name(name) for name in given]


def _check_keys(meters: Sequence[Meter]) -> None:
    taken = set(_TAKEN)
    for meter in meters:
        if twice := taken.intersection(meter.labels):
            raise UserError(f"The metric '{meter.name}' calls a score '{min(twice)}', and that key is taken.")
        taken.update(meter.labels)
