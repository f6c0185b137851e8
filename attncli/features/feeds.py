"""A corpus's pictures as a model's input: features, or pixels if the encoder learns."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import torch
from torch import Tensor

from attncli.base.devices import Runtime
from attncli.base.prefetch import chunks
from attncli.data.corpus import Item
from attncli.features.cached import CachedFeed
from attncli.features.live import LiveFeed
from attncli.features.precomputed import PrecomputedFeed
from attncli.model.vision import VisionEncoder


class TrainingFeed(Protocol):
    def fetch(self, items: Sequence[Item], seed: Sequence[int] = ()) -> Tensor:
        """The slow half of loading, which may run on any thread. With a `seed`, inputs are augmented."""

    def deliver(self, fetched: Tensor) -> Tensor:
        """The quick half: the input on the device, as pixels [B,H,W,3] or features [B,h,w,C]."""


class Feed(TrainingFeed, Protocol):
    def prepare(self, items: Sequence[Item]) -> dict[str, str]:
        """Make `fetch` work for these items. Returns why it cannot for some, by digest."""

    def hold(self, items: Sequence[Item]) -> None:
        """Keep these items close to the device, if that helps."""

    def features(self, vision: VisionEncoder, batches: Sequence[Sequence[Item]]) -> Iterator[Tensor]:
        """Features [B,h,w,C] for each batch, with the encoder's weights as they are in `vision`."""


def feed_for(vision: VisionEncoder, runtime: Runtime) -> Feed:
    if vision.precomputed:
        return PrecomputedFeed(vision, runtime)
    return LiveFeed(vision, runtime) if vision.learns else CachedFeed(vision, runtime)


def mean_cells(feed: Feed, vision: VisionEncoder, items: Sequence[Item]) -> Tensor:
    """Each picture's mean cell [N,C], on the CPU."""
    batches = feed.features(vision, chunks(items, 64))
    return torch.cat([features.mean((1, 2), dtype=torch.float32).cpu() for features in batches])
