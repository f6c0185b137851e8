"""Corpus scores, built from a row of counts for each image so that they can be resampled."""

from collections.abc import Sequence

import numpy as np

from attncli.metrics.cider import CiderD, count_grams

Words = Sequence[str]

LABELS = {
    "bleu1": "BLEU-1", "bleu2": "BLEU-2", "bleu3": "BLEU-3", "bleu4": "BLEU-4", "rouge_l": "ROUGE-L",
    "cider": "CIDEr-D", "exact_match": "Exact match", "pointing": "Pointing", "distinct": "Distinct",
    "images": "Images",
}  # fmt: skip


class Scores:
    def __init__(self, captions: Sequence[Words], references: Sequence[Sequence[Words]]) -> None:
        from nltk.translate.bleu_score import closest_ref_length

        self.captions = captions
        counted = [[count_grams(words) for words in image] for image in references]
        cider = CiderD(counted)
        rows = []
        for words, truths, truth_grams in zip(captions, references, counted, strict=True):
            grams = count_grams(words)
            matches = [
                sum(
                    [
                        min(count, max([truth[n].get(gram, 0) for truth in truth_grams]))
                        for gram, count in ours.items()
                    ]
                )
                for n, ours in enumerate(grams)
            ]
            rows.append(
                [
                    *matches,
                    *(max(len(words) - n, 0) for n in range(4)),
                    closest_ref_length(truths, len(words)),
                    _rouge_l(words, truths),
                    cider.scores([grams], truth_grams)[0],
                    any(list(words) == list(truth) for truth in truths),
                ]
            )
        self._rows = np.array(rows, float)

    def summary(self) -> dict[str, float]:
        """Every score ×100, and the number of images."""
        distinct = 100 * len(set(map(tuple, self.captions))) / len(self.captions)
        return _from_means(self._rows.mean(0)) | {"distinct": distinct, "images": len(self.captions)}

    def resampled(self, name: str, times: int = 1000) -> np.ndarray:
        """One score on `times` bootstrap samples. Models on the same images get the same samples."""
        random, n = np.random.default_rng(0), len(self._rows)
        weights = (np.bincount(random.integers(n, size=n), minlength=n) / n for _ in range(times))
        return np.array([_from_means(weight @ self._rows)[name] for weight in weights])


def _from_means(means: np.ndarray) -> dict[str, float]:
    """nltk's `corpus_bleu` counts a 4-gram even in a shorter caption; the COCO scorer does not, nor do we."""
    from nltk.translate.bleu_score import brevity_penalty

    matches, totals, (reference_length, rouge, cider, exact) = means[:4], means[4:8], means[8:]
    precisions = np.divide(matches, totals, out=np.zeros(4), where=totals > 0)
    bleu = brevity_penalty(reference_length, totals[0]) * precisions.cumprod() ** (1 / np.arange(1, 5))
    scores = {f"bleu{n}": score for n, score in enumerate(bleu, 1)}
    scores |= {"rouge_l": rouge, "cider": cider, "exact_match": exact}
    return {name: 100 * float(score) for name, score in scores.items()}


def _rouge_l(words: Words, truths: Sequence[Words], beta: float = 1.2) -> float:
    """From longest common subsequences, found with one bit for each of `words` (Hyyrö's method)."""
    places: dict[str, int] = {}
    for index, word in enumerate(words):
        places[word] = places.get(word, 0) | 1 << index
    ones, longest, recall = (1 << len(words)) - 1, 0, 0.0
    for truth in truths:
        row = ones
        for word in truth:
            if hits := row & places.get(word, 0):
                row = ((row + hits) | (row - hits)) & ones
        common = len(words) - row.bit_count()
        longest, recall = max(longest, common), max(recall, common / len(truth))
    if not longest:
        return 0.0
    precision = longest / len(words)
    return (1 + beta**2) * precision * recall / (recall + beta**2 * precision)
