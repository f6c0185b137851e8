"""CIDEr-D (Vedantam et al.), for evaluation and as the self-critical reward."""

import math
from collections import Counter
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
        """Learn how rare each n-gram is from every image's references."""
        images, seen = 0, Counter[object]()
        for references in corpus:
            images += 1
            seen.update(set().union(*(counts for grams in references for counts in grams)))
        self._rarest = math.log(images)
        self._idf = {gram: self._rarest - math.log(n) for gram, n in seen.items() if n > 1}

    def scores(self, candidates: Iterable[Grams], references: Sequence[Grams]) -> list[float]:
        """Each candidate against one image's references, from 0 to 10."""
        idf, rarest = self._idf.get, self._rarest

        def norm(counts: Counter) -> float:
            return math.hypot(*[n * idf(gram, rarest) for gram, n in counts.items()])

        scores = []
        for candidate in candidates:
            total, norms, length = 0.0, [norm(counts) for counts in candidate], candidate[1].total()
            for reference in references:
                closeness = math.exp(-((length - reference[1].total()) ** 2) / (2 * _SIGMA**2))
                for ours, theirs, our_norm in zip(candidate, reference, norms, strict=True):
                    shared = ours.keys() & theirs.keys()
                    if not shared:
                        break
                    dot = math.fsum(
                        [min(ours[g], theirs[g]) * theirs[g] * idf(g, rarest) ** 2 for g in shared]
                    )
                    if dot:
                        total += closeness * dot / (our_norm * norm(theirs))
            scores.append(10 * total / 4 / len(references))
        return scores
