"""Batches by image, with little padding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from attncli.api import pack
from attncli.base.prefetch import chunks
from attncli.data.text import END, PAD

MAX_LANES = 8  # a picture with more captions takes several rows


class Row(NamedTuple):
    image: int
    captions: list[list[int]]  # longest first


@dataclass(frozen=True)
class Text:
    """Captions ready for teacher forcing, packed as `attncli.api.pack` does."""

    words: Tensor  # [B,P], what the decoder reads
    targets: Tensor  # [B,P], what it should say next; PAD where a caption is over
    real: Tensor  # [M], the places in the flattened [B·P] to compute a loss for
    lanes: tuple[int, ...]

    @classmethod
    def of(cls, images: Sequence[Sequence[Sequence[int]]], shape: tuple[int, int] | None = None) -> "Text":
        """Each image's captions, longest first. With a `shape` (N, T), every size is fixed by it."""
        n, steps = shape or (max(map(len, images)), max(len(c) for captions in images for c in captions) + 1)
        ids = np.full((len(images), n, steps + 1), PAD)
        for b, captions in enumerate(images):
            for lane, caption in enumerate(captions):
                ids[b, lane, : len(caption) + 2] = END, *caption, END
        lanes = (n,) * steps if shape else tuple((ids[..., 1:] != PAD).any(0).sum(0).tolist())
        padded = torch.from_numpy(ids)
        words, targets = pack(padded[..., :-1], lanes), pack(padded[..., 1:], lanes)
        real = torch.arange(targets.numel()) if shape else (targets.flatten() != PAD).nonzero()[:, 0]
        return cls(words, targets, real, lanes)

    @property
    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.words, self.targets, self.real


def make_rows(images: Iterable[Iterable[list[int]]]) -> list[Row]:
    return [
        Row(index, list(part))
        for index, captions in enumerate(images)
        for part in chunks(sorted(captions, key=len, reverse=True), MAX_LANES)
    ]


def plan_epoch(rows: Sequence[Row], batch_size: int, seed: int, epoch: int) -> list[list[Row]]:
    """Batches in random order, each of rows that are alike in number of captions and in length."""
    random = np.random.default_rng([seed, epoch])
    longest = np.array([len(row.captions[0]) for row in rows]) + random.uniform(0, 2, len(rows))
    order = np.lexsort((longest, [len(row.captions) for row in rows]))
    batches = np.array_split(order, -(-len(rows) // batch_size))
    return [[rows[i] for i in batches[b]] for b in random.permutation(len(batches))]
