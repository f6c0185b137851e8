"""A data set's pictures as a model's input: cached features if the encoder is frozen, else pixels."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.base.prefetch import chunks, prefetch
from attncli.data.augment import augment
from attncli.data.cache import FeatureCache
from attncli.data.corpus import Item
from attncli.data.pictures import BadPicture, load_picture, load_pixels
from attncli.model.vision import Encoding, Vision

_HALF_MAX = torch.finfo(torch.float16).max


class Pixels:
    """For an encoder that learns, and so must see each picture each time."""

    def __init__(self, vision: Vision, runtime: Runtime) -> None:
        self.vision, self.runtime = vision, runtime

    def prepare(self, items: Sequence[Item]) -> dict[str, str]:
        """Make `fetch` work for these items. Returns why it cannot for some, by digest."""

        def check(item: Item) -> BadPicture | None:
            try:
                load_picture(item.image, 1)
            except BadPicture as error:
                return error
            return None

        files = [item for item in items if not callable(item.image)]
        return {
            item.digest: str(error)
            for item, error in zip(files, prefetch(check, files), strict=True)
            if error
        }

    def hold(self, items: Sequence[Item]) -> None:
        """Keep these items close to the device, if that helps."""

    def fetch(self, items: Sequence[Item], seed: Sequence[int] = ()) -> Tensor:
        """The slow half of loading, which may run on any thread. With a `seed`, pictures are augmented."""
        pictures = [load_pixels(item.image, self.vision.preprocessing) for item in items]
        if seed:
            dice = np.random.default_rng(seed)
            pictures = [augment(pixels, dice, not self.vision.pretrained) for pixels in pictures]
        return torch.from_numpy(np.stack(pictures))

    def deliver(self, fetched: Tensor) -> Tensor:
        """The quick half: the model's input on the device."""
        return self.runtime.put(fetched)

    def features(self, batches: Sequence[Sequence[Item]]) -> Iterator[Tensor]:
        """Features [B,h,w,C] for each batch."""
        encode = Encoding(self.vision, self.runtime)
        for pixels in prefetch(self.fetch, batches, 1):
            yield torch.cat([encode(part) for part in pixels.split(encode.batch_size)])


class CachedFeatures(Pixels):
    """For a frozen encoder, which sees each picture once, ever."""

    def __init__(self, vision: Vision, runtime: Runtime) -> None:
        super().__init__(vision, runtime)
        size = vision.preprocessing.size
        self._shape = Encoding(vision, runtime)(torch.zeros(1, size, size, 3)).shape[1:]
        self._bytes = 2 * math.prod(self._shape)
        self._cache = FeatureCache(vision.choice.name, [vision.identity(), str(runtime.dtype)], self._bytes)
        self._held: Tensor | None = None
        self._rows: dict[str, int] = {}

    def prepare(self, items: Sequence[Item]) -> dict[str, str]:
        missing = list({item.digest: item for item in items if item.digest not in self._cache}.values())
        failures = {}
        with terminal.progress("Encoding", len(missing)) as advance:
            results = Encoding(self.vision, self.runtime).each([item.image for item in missing])
            for item, result in zip(missing, results, strict=True):
                if isinstance(result, BadPicture):
                    failures[item.digest] = str(result)
                else:
                    half = result.float().clamp(-_HALF_MAX, _HALF_MAX).half()
                    self._cache.add(item.digest, half.cpu().numpy().tobytes())
                advance(1)
        return failures

    def hold(self, items: Sequence[Item]) -> None:
        if (
            not self.runtime.cuda
            or len(items) * self._bytes > torch.cuda.mem_get_info(self.runtime.device)[0] / 2
        ):
            return
        held = torch.empty(len(items), *self._shape, dtype=torch.float16, device=self.runtime.device)
        for part, fetched in zip(held.split(256), prefetch(self.fetch, chunks(items, 256)), strict=True):
            part.copy_(fetched)
        self._held, self._rows = held, {item.digest: row for row, item in enumerate(items)}

    def fetch(self, items: Sequence[Item], seed: Sequence[int] = ()) -> Tensor:
        if self._held is not None:
            return torch.tensor([self._rows[item.digest] for item in items])
        features = torch.empty(len(items), *self._shape, dtype=torch.float16)
        for item, row in zip(items, features.numpy(), strict=True):
            try:
                with self._cache.path(item.digest).open("rb", buffering=0) as file:
                    file.readinto(row)
            except FileNotFoundError:
                raise UserError("The feature cache was cleared meanwhile. Run again, or --resume.") from None
        return features

    def deliver(self, fetched: Tensor) -> Tensor:
        return self.runtime.put(fetched) if self._held is None else self._held[self.runtime.put(fetched)]

    def features(self, batches: Sequence[Sequence[Item]]) -> Iterator[Tensor]:
        return map(self.deliver, prefetch(self.fetch, batches, 1))


def inputs_for(vision: Vision, runtime: Runtime) -> Pixels:
    return (Pixels if vision.learns else CachedFeatures)(vision, runtime)
