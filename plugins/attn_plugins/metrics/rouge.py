from collections.abc import Sequence

from attncli.api import Metric, Text, Truth

Words = Sequence[str]

_BETA = 1.2


class RougeL(Metric):
    """ROUGE-L (Lin): the longest common subsequence with a true caption, as the COCO scorer computes it."""

    labels = {"rouge_l": "ROUGE-L"}

    def measure(self, truth: Truth, captions: Sequence[Text]) -> list[float]:
        references = [reference.words for reference in truth.captions]
        return [_rouge_l(caption.words, references) for caption in captions]


def _rouge_l(words: Words, references: Sequence[Words]) -> float:
    common = [_longest_common_subsequence(words, reference) for reference in references]
    if not any(common):
        return 0.0
    precision = max(common) / len(words)
    recall = max(n / len(reference) for n, reference in zip(common, references, strict=True) if n)
    return (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)


def _longest_common_subsequence(first: Words, second: Words) -> int:
    above = [0] * (len(second) + 1)
    for word in first:
        row = [0]
        for index, other in enumerate(second):
            row.append(above[index] + 1 if word == other else max(above[index + 1], row[index]))
        above = row
    return above[-1]
