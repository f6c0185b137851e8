"""Whether a word's map peaks on the thing that it names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from attncli.base.records import Box, Region


class Target(NamedTuple):
    word: int  # its place among the sentence's words
    boxes: Sequence[Box]

    def holds(self, x: float, y: float) -> bool:
        return any(left <= x <= right and top <= y <= bottom for left, top, right, bottom in self.boxes)


def targets_of(words: Sequence[str], regions: Sequence[Region]) -> list[Target]:
    """Give each word its region, and a repeated word its regions in their order."""
    unused, targets = list(regions), []
    for index, word in enumerate(words):
        if region := next((each for each in unused if each.word.casefold() == word.casefold()), None):
            unused.remove(region)
            targets.append(Target(index, [region.box]))
    return targets


def peak(weights: np.ndarray, cell_offset: float) -> tuple[float, float]:
    """Where the strongest cell of a map [h,w] looks: x and y, as fractions of the picture."""
    height, width = weights.shape
    row, column = divmod(int(weights.argmax()), width)
    return (column + cell_offset) / width, (row + cell_offset) / height
