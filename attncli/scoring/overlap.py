"""What BLEU and ROUGE-L count in one caption, and BLEU from those counts."""

from collections.abc import Sequence

import numpy as np

from attncli.scoring.cider import Grams

Words = Sequence[str]

_ROUGE_BETA = 1.2


def clipped_matches(caption: Grams, references: Sequence[Grams]) -> list[int]:
    """For n = 1 to 4, the n-grams that a reference has too, none counted more often than there."""
    matches = [0] * 4
    for n, counts in enumerate(caption):
        for gram, count in counts.items():
            allowed = max([reference[n].get(gram, 0) for reference in references])
            matches[n] += min(count, allowed)
    return matches


def bleu(matches: np.ndarray, totals: np.ndarray, reference_length: float) -> np.ndarray:
    """BLEU-1 to BLEU-4. nltk's `corpus_bleu` counts a 4-gram in a shorter caption too; COCO's does not."""
    from nltk.translate.bleu_score import brevity_penalty

    precisions = np.divide(matches, totals, out=np.zeros(4), where=totals > 0)
    return brevity_penalty(reference_length, totals[0]) * precisions.cumprod() ** (1 / np.arange(1, 5))


def rouge_l(words: Words, references: Sequence[Words]) -> float:
    common = [_longest_common_subsequence(words, reference) for reference in references]
    if not any(common):
        return 0.0
    precision = max(common) / len(words)
    recall = max(n / len(reference) for n, reference in zip(common, references, strict=True) if n)
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def _longest_common_subsequence(first: Words, second: Words) -> int:
    above = [0] * (len(second) + 1)
    for word in first:
        row = [0]
        for index, other in enumerate(second):
            row.append(above[index] + 1 if word == other else max(above[index + 1], row[index]))
        above = row
    return above[-1]
