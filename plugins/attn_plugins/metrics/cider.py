import math
from collections.abc import Sequence

import numpy as np

from attncli.api import CiderD, Metric, Text, Truth


class CIDEr(Metric):
    """CIDEr-D (Vedantam et al.), as the COCO scorer computes it.

    It weighs n-grams by their rarity among the pictures, so it is undefined for just one.
    """

    labels = {"cider": "CIDEr-D"}

    def prepare(self, truths: Sequence[Truth]) -> None:
        self._cider = CiderD([caption.ngrams for caption in truth.captions] for truth in truths)
        self._defined = len(truths) > 1

    def measure(self, truth: Truth, captions: Sequence[Text]) -> list[float]:
        references = [reference.ngrams for reference in truth.captions]
        return self._cider.scores([caption.ngrams for caption in captions], references)

    def summarise(self, means: np.ndarray) -> list[float]:
        return [means[0] if self._defined else math.nan]
