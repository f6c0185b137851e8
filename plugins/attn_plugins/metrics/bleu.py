import math
from collections.abc import Sequence

import numpy as np

from attncli.api import Metric, Text, Truth


class BLEU(Metric):
    """Corpus BLEU-1 to BLEU-4 (Papineni et al.), as the COCO scorer computes them.

    As a reward it is one caption's BLEU-4, smoothed by adding one to the counts of 2- to 4-grams.
    """

    labels = {f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)}

    def measure(self, truth: Truth, captions: Sequence[Text]) -> list[list[int]]:
        """Four counts of matching n-grams, four of all n-grams, and the nearest true caption's length."""
        return [
            [
                *_clipped_matches(caption, truth.captions),
                *(counts.total() for counts in caption.ngrams),
                _nearest_length(caption, truth.captions),
            ]
            for caption in captions
        ]

    def summarise(self, means: np.ndarray) -> np.ndarray:
        """nltk's `corpus_bleu` counts a 4-gram in a shorter caption too; COCO's does not."""
        matches, totals, true_length = means[:4], means[4:8], means[8]
        precisions = np.divide(matches, totals, out=np.zeros(4), where=totals > 0)
        brevity = math.exp(min(0, 1 - true_length / totals[0])) if totals[0] else 0
        return brevity * precisions.cumprod() ** (1 / np.arange(1, 5))

    def reward(self, row: np.ndarray) -> float:
        return super().reward(row + [0, 1, 1, 1, 0, 1, 1, 1, 0])


def _clipped_matches(caption: Text, references: Sequence[Text]) -> list[int]:
    """For n = 1 to 4, the n-grams that a reference has too, none counted more often than there."""
    matches, theirs = [0] * 4, [reference.ngrams for reference in references]
    for n, counts in enumerate(caption.ngrams):
        for gram, count in counts.items():
            allowed = max([grams[n].get(gram, 0) for grams in theirs])
            matches[n] += min(count, allowed)
    return matches


def _nearest_length(caption: Text, references: Sequence[Text]) -> int:
    """Of two that are equally near, the shorter."""
    own, *lengths = (text.ngrams[0].total() for text in (caption, *references))
    return min(sorted(lengths), key=lambda length: abs(length - own))
