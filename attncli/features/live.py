"""The feed for an encoder that learns, and so must see each picture each time."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from attncli.base.devices import Runtime
from attncli.base.prefetch import prefetch
from attncli.data.augment import augment
from attncli.data.corpus import Item, faults_of
from attncli.data.pictures import load_picture, load_pixels
from attncli.features.extractor import FeatureExtractor
from attncli.model.vision import VisionEncoder


class LiveFeed:
    def __init__(self, vision: VisionEncoder, runtime: Runtime) -> None:
        self._preprocessing, self._from_scratch = vision.preprocessing, not vision.pretrained
        self._runtime = runtime

    def prepare(self, items: Sequence[Item]) -> dict[str, str]:
        files = [item for item in items if not callable(item.image)]
        return faults_of(files, lambda picture: load_picture(picture, 1))

    def hold(self, items: Sequence[Item]) -> None:
        """Pixels change each time, so there is nothing to keep."""

    def fetch(self, items: Sequence[Item], seed: Sequence[int] = ()) -> Tensor:
        pictures = [load_pixels(item.image, self._preprocessing) for item in items]
        if seed:
            dice = np.random.default_rng(seed)
            pictures = [augment(pixels, dice, self._from_scratch) for pixels in pictures]
        return torch.from_numpy(np.stack(pictures))

    def deliver(self, fetched: Tensor) -> Tensor:
        return self._runtime.put(fetched)

    def features(self, vision: VisionEncoder, batches: Sequence[Sequence[Item]]) -> Iterator[Tensor]:
        return map(FeatureExtractor(vision, self._runtime).in_parts, prefetch(self.fetch, batches, 1))
