"""The feed for a frozen encoder, whose features are computed once and then read from the cache."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.prefetch import chunks, prefetch
from attncli.data.corpus import Item
from attncli.data.pictures import BadPicture
from attncli.features.cache import FeatureCache
from attncli.features.extractor import FeatureExtractor
from attncli.features.identity import identity
from attncli.model.vision import VisionEncoder

_HALF = torch.finfo(torch.float16)


class CachedFeed:
    def __init__(self, vision: VisionEncoder, runtime: Runtime) -> None:
        self._extractor, self._runtime = FeatureExtractor(vision, runtime), runtime
        size = vision.preprocessing.size
        self._shape = self._extractor(torch.zeros(1, size, size, 3)).shape[1:]
        self._cache = FeatureCache(vision.spec.name, identity(self._extractor))
        self._held: Tensor | None = None  # [items,h,w,C] on the GPU
        self._held_rows: dict[str, int] = {}

    def prepare(self, items: Sequence[Item]) -> dict[str, str]:
        distinct = {item.digest: item for item in items}
        missing = [item for digest, item in distinct.items() if digest not in self._cache]
        results = self._extractor.each([item.image for item in missing])
        failures = {}
        with terminal.progress("Encoding", len(missing)) as advance:
            for item, result in zip(missing, results, strict=True):
                if isinstance(result, BadPicture):
                    failures[item.digest] = str(result)
                else:
                    half = result.float().clamp(_HALF.min, _HALF.max).half()
                    self._cache.add(item.digest, half.cpu().numpy().tobytes())
                advance(1)
        return failures

    def hold(self, items: Sequence[Item]) -> None:
        """On a GPU, if they fit in half of its free memory."""
        device, needed = self._runtime.device, len(items) * math.prod(self._shape) * _HALF.bits // 8
        if not self._runtime.cuda or needed > torch.cuda.mem_get_info(device)[0] / 2:
            return
        held = torch.empty(len(items), *self._shape, dtype=torch.float16, device=device)
        for part, fetched in zip(held.split(256), prefetch(self.fetch, chunks(items, 256)), strict=True):
            part.copy_(fetched)
        self._held, self._held_rows = held, {item.digest: row for row, item in enumerate(items)}

    def fetch(self, items: Sequence[Item], seed: Sequence[int] = ()) -> Tensor:
        if self._held is not None:
            return torch.tensor([self._held_rows[item.digest] for item in items])
        features = torch.empty(len(items), *self._shape, dtype=torch.float16)
        for item, row in zip(items, features.numpy(), strict=True):
            self._cache.read_into(item.digest, row)
        return features

    def deliver(self, fetched: Tensor) -> Tensor:
        on_device = self._runtime.put(fetched)
        return on_device if self._held is None else self._held[on_device]

    def features(self, vision: VisionEncoder, batches: Sequence[Sequence[Item]]) -> Iterator[Tensor]:
        return map(self.deliver, prefetch(self.fetch, batches, 1))
