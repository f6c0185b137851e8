"""Batches by image, with little padding."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from attncli.base.prefetch import chunks

_CAPTIONS_A_ROW = 8  # a picture with more takes several rows


class Row(NamedTuple):
    image: int
    captions: list[list[int]]  # longest first


def make_rows(images: Iterable[Iterable[list[int]]]) -> list[Row]:
    return [
        Row(index, list(part))
        for index, captions in enumerate(images)
        for part in chunks(sorted(captions, key=len, reverse=True), _CAPTIONS_A_ROW)
    ]


def plan_epoch(rows: Sequence[Row], batch_size: int, seed: int, epoch: int) -> list[list[Row]]:
    """Batches in random order, each of rows that are alike in number of captions and in length."""
    random = np.random.default_rng([seed, epoch])
    longest = np.array([len(row.captions[0]) for row in rows]) + random.uniform(0, 2, len(rows))
    order = np.lexsort((longest, [len(row.captions) for row in rows]))
    batches = np.array_split(order, math.ceil(len(rows) / batch_size))
    return [[rows[i] for i in batches[b]] for b in random.permutation(len(batches))]
