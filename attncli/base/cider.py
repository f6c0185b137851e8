"""CIDEr-D (Vedantam et al.), by which training rewards samples and keeps an epoch."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

Grams = list[Counter]  # a sentence's n-gram counts, for n = 1 to 4

_SIGMA = 6  # words, of the penalty on a difference in length


def count_grams(words: Sequence[str]) -> Grams:
    second, third, fourth = words[1:], words[2:], words[3:]
    return [
        Counter(words),
        Counter(zip(words, second, strict=False)),
        Counter(zip(words, second, third, strict=False)),
        Counter(zip(words, second, third, fourth, strict=False)),
    ]


class CiderD:
    def __init__(self, corpus: Iterable[Sequence[Grams]]) -> None:
        """Learn how rare each n-gram is from every picture's references."""
        pictures, seen = 0, Counter[object]()
        for references in corpus:
            pictures += 1
            seen.update(set().union(*(counts for grams in references for counts in grams)))
        self._rarest = math.log(pictures)
        self._idf = {gram: self._rarest - math.log(n) for gram, n in seen.items() if n > 1}

    def scores(self, candidates: Iterable[Grams], references: Sequence[Grams]) -> list[float]:
        """Each candidate against one picture's references, from 0 to 10."""
        reference_norms = [list(map(self._norm, reference)) for reference in references]
        scores = []
        for candidate in candidates:
            total, norms = 0.0, list(map(self._norm, candidate))
            for reference, theirs in zip(references, reference_norms, strict=True):
                longer_by = candidate[1].total() - reference[1].total()
                closeness = math.exp(-(longer_by**2) / (2 * _SIGMA**2))
                for n in range(4):
                    if dot := self._clipped_dot(candidate[n], reference[n]):
                        total += closeness * dot / (norms[n] * theirs[n])
            scores.append(10 * total / 4 / len(references))
        return scores

    def typicality(self, candidates: Iterable[Grams], references: Iterable[Grams]) -> list[float]:
        """Each candidate's summed cosine to all references: CIDEr-D but for clipping and length, at once."""
        sums: dict[object, float] = defaultdict(float)
        for reference in references:
            for gram, weight in self._unit_vector(reference).items():
                sums[gram] += weight
        vectors = map(self._unit_vector, candidates)
        return [sum(weight * sums[gram] for gram, weight in vector.items()) for vector in vectors]

    def _norm(self, counts: Counter) -> float:
        return math.hypot(*[n * self._idf.get(gram, self._rarest) for gram, n in counts.items()])

    def _clipped_dot(self, ours: Counter, theirs: Counter) -> float:
        terms = [
            min(ours[gram], theirs[gram]) * theirs[gram] * self._idf.get(gram, self._rarest) ** 2
            for gram in ours.keys() & theirs.keys()
        ]
        return math.fsum(terms)

    def _unit_vector(self, grams: Grams) -> dict[object, float]:
        vector: dict[object, float] = {}
        for counts in grams:
            norm = self._norm(counts) or 1
            vector |= {gram: n * self._idf.get(gram, self._rarest) / norm for gram, n in counts.items()}
        return vector
