"""The feed for features that the user has computed. They are read each time, so no cache can be stale."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from attncli.base.devices import Runtime
from attncli.base.prefetch import prefetch
from attncli.data.corpus import Item, faults_of
from attncli.model.vision import VisionEncoder


class PrecomputedFeed:
    def __init__(self, vision: VisionEncoder, runtime: Runtime) -> None:
        self._load, self._runtime = vision.input_for, runtime

    def prepare(self, items: Sequence[Item]) -> dict[str, str]:
        return faults_of(items, self._load)

    def hold(self, items: Sequence[Item]) -> None:
        """The system keeps the files in memory, if it has room."""

    def fetch(self, items: Sequence[Item], seed: Sequence[int] = ()) -> Tensor:
        return torch.from_numpy(np.stack([self._load(item.image) for item in items]))

    def deliver(self, fetched: Tensor) -> Tensor:
        return self._runtime.put(fetched)

    def features(self, vision: VisionEncoder, batches: Sequence[Sequence[Item]]) -> Iterator[Tensor]:
        return map(self.deliver, prefetch(self.fetch, batches, 1))
