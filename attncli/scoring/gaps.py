"""How far one recipe is behind another, and whether noise can explain it."""

import math
from typing import NamedTuple

import numpy as np

# Student's t at 97.5%, by degrees of freedom.
_T = {2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 8: 2.31, 10: 2.23, 15: 2.13, 20: 2.09, 30: 2.04}


class Estimate(NamedTuple):
    """One score of a recipe."""

    by_seed: np.ndarray  # [seeds]
    resampled: np.ndarray  # [samples] of their mean, on bootstrap samples of the pictures

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    @property
    def deviation(self) -> float | None:
        return float(self.by_seed.std(ddof=1)) if len(self.by_seed) > 1 else None

    @property
    def range(self) -> tuple[float, float]:
        """95% of the samples lie in it."""
        low, high = np.nanpercentile(self.resampled, [2.5, 97.5])
        return low, high


class Gap(NamedTuple):
    value: float
    low: float
    high: float
    covers_seeds: bool  # or only the choice of pictures

    @property
    def verdict(self) -> str:
        if self.low <= 0 <= self.high:
            return "within noise"
        return "worse" if self.covers_seeds else "behind (one seed)"


def gap_between(ours: Estimate, best: Estimate) -> Gap:
    """A 95% interval from the paired samples and, if both have several seeds, from those too."""
    value = ours.mean - best.mean
    low, high = np.nanpercentile(ours.resampled - best.resampled, [2.5, 97.5])
    if min(len(ours.by_seed), len(best.by_seed)) == 1:
        return Gap(value, low, high, covers_seeds=False)
    margin = _seed_margin(ours.by_seed, best.by_seed)
    below, above = math.hypot(value - low, margin), math.hypot(high - value, margin)
    return Gap(value, value - below, value + above, covers_seeds=True)


def _seed_margin(first: np.ndarray, second: np.ndarray) -> float:
    """Half the width of Student's two-sample interval."""
    freedom = len(first) + len(second) - 2
    variance = (len(first) * first.var() + len(second) * second.var()) / freedom
    standard_error = math.sqrt(variance / len(first) + variance / len(second))
    return float(np.interp(freedom, list(_T), list(_T.values()))) * standard_error
