"""Whether a word's attention peaks on the thing that it names."""

from collections.abc import Iterator, Sequence

import numpy as np

from attncli.api import Region


def pointing_hits(
    words: Sequence[str], maps: np.ndarray, regions: Sequence[Region], cell_offset: float
) -> Iterator[bool]:
    """For each of `words` that has a region: is the centre of the peak cell of its map [h,w] inside?"""
    unused = list(regions)
    for word, weights in zip(words, maps, strict=True):
        if region := next((region for region in unused if region.word == word), None):
            unused.remove(region)
            y, x = (np.array(np.unravel_index(weights.argmax(), weights.shape)) + cell_offset) / weights.shape
            left, top, right, bottom = region.box
            yield bool(left <= x <= right and top <= y <= bottom)
