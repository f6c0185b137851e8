"""The feed for captions that have no picture."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from attncli.base.devices import Runtime
from attncli.data.corpus import Item
from attncli.features.bridge import Bridge
from attncli.model.vision import VisionEncoder


class ImaginedFeed:
    """Each text is a picture of one cell, which a bridge makes up anew each time."""

    def __init__(self, items: Sequence[Item], bridge: Bridge, runtime: Runtime) -> None:
        self._rows = {item.digest: row for row, item in enumerate(items)}
        self._bridge, self._runtime = bridge, runtime

    def prepare(self, items: Sequence[Item]) -> dict[str, str]:
        """The bridge has done all that."""
        return {}

    def hold(self, items: Sequence[Item]) -> None:
        """A batch is too small to be worth keeping."""

    def fetch(self, items: Sequence[Item], seed: Sequence[int] = ()) -> Tensor:
        cells = self._bridge.centres[[self._rows[item.digest] for item in items]]
        if seed:
            white = np.random.default_rng(seed).standard_normal(cells.shape, np.float32)
            cells = cells + torch.from_numpy(white) @ self._bridge.noise
        return cells[:, None, None]

    def deliver(self, fetched: Tensor) -> Tensor:
        return self._runtime.put(fetched)

    def features(self, vision: VisionEncoder, batches: Sequence[Sequence[Item]]) -> Iterator[Tensor]:
        return (self.deliver(self.fetch(batch)) for batch in batches)
