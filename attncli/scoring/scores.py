"""Corpus scores, built from a row of counts for each picture so that they can be resampled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from attncli.base import terminal
from attncli.scoring.cider import CiderD, count_grams
from attncli.scoring.normalise import coco_words
from attncli.scoring.overlap import bleu, clipped_matches, rouge_l
from attncli.text.pieces import tidy, without_accidents

LABELS = {
    "bleu1": "BLEU-1", "bleu2": "BLEU-2", "bleu3": "BLEU-3", "bleu4": "BLEU-4", "rouge_l": "ROUGE-L",
    "cider": "CIDEr-D", "exact_match": "Exact match", "distinct": "Distinct", "pointing": "Pointing",
    "pointing_raw": "Pointing, raw", "pointing_centre": "Pointing, centre", "images": "Images",
}  # fmt: skip

_CONSTANT_TRIALS = 8000  # captions × pictures that are scored exactly


class References:
    """Each picture's true captions, counted once for any number of systems."""

    def __init__(self, captions: Sequence[Sequence[str]]) -> None:
        self._captions = captions
        self._exact = [set(map(without_accidents, picture)) for picture in captions]
        self._words = [[coco_words(caption) for caption in picture] for picture in captions]
        self._grams = [[count_grams(words) for words in picture] for picture in self._words]
        self._cider = CiderD(self._grams)

    def score(self, captions: Sequence[str]) -> "Scores":
        """One caption for each picture."""
        return Scores(captions, np.array([self._row(*pair) for pair in enumerate(captions)], float))

    def best_constant(self) -> dict[str, Any]:
        """The true caption that has the best CIDEr-D when it is said of every picture, with its scores."""
        texts = [caption for picture in self._captions for caption in picture]
        grams = [counts for picture in self._grams for counts in picture]
        candidates = dict(zip(texts, grams, strict=True))
        estimates = dict(zip(candidates, self._cider.typicality(candidates.values(), grams), strict=True))
        tried = max(5, _CONSTANT_TRIALS // len(self._captions))
        likely = sorted(candidates, key=estimates.__getitem__)[-tried:]
        scores = [self._cider.scores([candidates[text] for text in likely], truths) for truths in self._grams]
        best = likely[np.sum(scores, 0).argmax()]
        return {"caption": tidy(best)} | self.score([best] * len(self._captions)).summary()

    def _row(self, picture: int, caption: str) -> list[float]:
        from nltk.translate.bleu_score import closest_ref_length

        words, truths, truth_grams = coco_words(caption), self._words[picture], self._grams[picture]
        grams = count_grams(words)
        return [
            *clipped_matches(grams, truth_grams),
            *(counts.total() for counts in grams),
            closest_ref_length(truths, len(words)),
            rouge_l(words, truths),
            self._cider.scores([grams], truth_grams)[0],
            without_accidents(caption) in self._exact[picture],
        ]


class Scores:
    def __init__(self, captions: Sequence[str], rows: np.ndarray) -> None:
        self.captions, self._rows = captions, rows

    def summary(self) -> dict[str, Any]:
        """Every score ×100, and the number of pictures. CIDEr-D weighs by rarity, so is None for just one."""
        count = len(self.captions)
        scores: dict[str, Any] = _from_means(self._rows.mean(0))
        if count == 1:
            scores["cider"] = None
        return scores | {"distinct": 100 * len(set(self.captions)) / count, "images": count}

    def resampled(self, name: str, times: int = 1000) -> np.ndarray:
        """One score on `times` bootstrap samples. Models on the same pictures get the same samples."""
        random, n = np.random.default_rng(0), len(self._rows)
        weights = (np.bincount(random.integers(n, size=n), minlength=n) / n for _ in range(times))
        return np.array([_from_means(weight @ self._rows)[name] for weight in weights])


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
    return f"BLEU-4 {shown(summary['bleu4'])}, CIDEr {shown(summary['cider'])}"


def _from_means(means: np.ndarray) -> dict[str, float]:
    matches, totals, (reference_length, rouge, cider, exact) = means[:4], means[4:8], means[8:]
    scores = {f"bleu{n}": score for n, score in enumerate(bleu(matches, totals, reference_length), 1)}
    scores |= {"rouge_l": rouge, "cider": cider, "exact_match": exact}
    return {name: 100 * float(score) for name, score in scores.items()}
