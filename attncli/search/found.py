"""A search's results as plain lists."""

import math
from typing import NamedTuple

from attncli.text.vocabulary import END, PAD


class Found(NamedTuple):
    ids: list[int]  # without the prefix and the end token
    score: float


def found_in(captions: list[list[int]], scores: list[float]) -> list[Found]:
    """The best, and those of the rest that are possible: there may be more beams than captions."""
    best, *rest = (
        Found([token for token in ids if token not in (PAD, END)], score)
        for ids, score in zip(captions, scores, strict=True)
    )
    return [best, *(found for found in rest if found.score > -math.inf)]
