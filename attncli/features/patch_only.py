"""A feed that makes a model which learns mostly from text go on using the cells of real pictures."""

from collections.abc import Sequence

import torch
from torch import Tensor

from attncli.data.corpus import Item
from attncli.features.feeds import TrainingFeed

_SHARE = 0.5  # of the pictures


class PatchOnlyFeed:
    """In some pictures, it sets the last E channels, which texts have too, to their mean [E]."""

    def __init__(self, feed: TrainingFeed, mean: Tensor) -> None:
        self._feed, self._mean = feed, mean

    def fetch(self, items: Sequence[Item], seed: Sequence[int] = ()) -> Tensor:
        return self._feed.fetch(items, seed)

    def deliver(self, fetched: Tensor) -> Tensor:
        features = self._feed.deliver(fetched)
        hidden = torch.rand(len(features), 1, 1, 1, device=features.device) < _SHARE
        shared = features[..., -len(self._mean) :]
        shared.copy_(torch.where(hidden, self._mean.to(shared.dtype), shared))
        return features
