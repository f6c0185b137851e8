"""Known captions, packed for teacher forcing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from attncli.api import pack
from attncli.base.devices import Runtime
from attncli.text.vocabulary import END, PAD

Captions = Sequence[Sequence[Sequence[int]]]  # each image's captions, longest first


@dataclass(frozen=True)
class PackedCaptions:
    """Packed as `attncli.api.pack` does."""

    tokens: Tensor  # [B,P], what the decoder reads
    targets: Tensor  # [B,P], what it should say next; PAD where a caption is over
    real: Tensor  # [M], the places in the flattened [B·P] to compute a loss for
    lanes: tuple[int, ...]  # for each step, how many of an image's captions are still going

    @classmethod
    def tight(cls, images: Captions) -> "PackedCaptions":
        """Captions leave the batch as they end."""
        ids = _padded(images, 0)
        lanes = tuple((ids[..., 1:] != PAD).any(0).sum(0).tolist())
        tokens, targets = pack(ids[..., :-1], lanes), pack(ids[..., 1:], lanes)
        return cls(tokens, targets, (targets.flatten() != PAD).nonzero()[:, 0], lanes)

    @classmethod
    def padded(cls, images: Captions, steps: int = 0) -> "PackedCaptions":
        """Every caption takes every step, at least `steps`, so that few shapes occur."""
        ids = _padded(images, steps)
        lanes = (ids.size(1),) * (ids.size(2) - 1)
        tokens, targets = pack(ids[..., :-1], lanes), pack(ids[..., 1:], lanes)
        return cls(tokens, targets, torch.arange(targets.numel()), lanes)

    def to(self, runtime: Runtime) -> "PackedCaptions":
        put = runtime.put
        return PackedCaptions(put(self.tokens), put(self.targets), put(self.real), self.lanes)

    def pick_real(self, packed: Tensor) -> Tensor:
        """[B,P,...] to [M,...]."""
        return packed.flatten(0, 1).index_select(0, self.real)


def _padded(images: Captions, steps: int) -> Tensor:
    """[B,N,steps+1]: each caption between two END tokens."""
    longest = max(len(caption) for captions in images for caption in captions)
    ids = np.full((len(images), max(map(len, images)), max(steps, longest + 1) + 1), PAD)
    for image, captions in enumerate(images):
        for number, caption in enumerate(captions):
            ids[image, number, : len(caption) + 2] = END, *caption, END
    return torch.from_numpy(ids)
