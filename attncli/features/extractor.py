"""Running an encoder, as it is now, over many pictures."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from attncli.base.devices import Runtime
from attncli.base.prefetch import chunks, prefetch
from attncli.data.pictures import BadPicture, Picture
from attncli.model.eight_bit import EightBit
from attncli.model.vision import VisionEncoder

_GPU_BATCH = 128
_CPU_BATCH_PIXELS = 16 * 224**2


class FeatureExtractor:
    def __init__(self, vision: VisionEncoder, runtime: Runtime) -> None:
        self.vision, self.runtime = vision, runtime
        self._weights = _converted_weights(vision, runtime.dtype)
        pixels = vision.preprocessing.size**2
        self.batch_size = _GPU_BATCH if runtime.cuda else max(1, _CPU_BATCH_PIXELS // pixels)

    @property
    def eight_bit(self) -> bool:
        return self.runtime.eight_bit and not self.vision.learns

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        """Pixels [B,H,W,3] to features [B,h,w,C] on the device."""
        self.vision.eval()
        with self.runtime.compute(), self._arithmetic:
            return torch.func.functional_call(self.vision, self._weights, self.runtime.put(pixels))

    def in_parts(self, pixels: Tensor) -> Tensor:
        """The same for any number of pictures. The parts are halved until they fit in a GPU's memory."""
        try:
            return torch.cat([self(part) for part in pixels.split(self.batch_size)])
        except torch.OutOfMemoryError:
            tried = min(self.batch_size, len(pixels))
            if tried == 1:
                raise
        self.batch_size = tried // 2  # out here, where the error no longer holds the failed pass's tensors
        return self.in_parts(pixels)

    def each(self, pictures: Sequence[Picture]) -> Iterator[Tensor | BadPicture]:
        """Features [h,w,C] for each picture. The next pictures are decoded while the encoder works."""
        for loaded in prefetch(self._load, chunks(pictures, self.batch_size)):
            good = [pixels for pixels in loaded if isinstance(pixels, np.ndarray)]
            features = iter(self.in_parts(torch.from_numpy(np.stack(good))) if good else ())
            for result in loaded:
                yield result if isinstance(result, BadPicture) else next(features)

    @cached_property
    def _arithmetic(self) -> Any:
        return EightBit(self.vision) if self.eight_bit else nullcontext()

    def _load(self, pictures: Sequence[Picture]) -> list[np.ndarray | BadPicture]:
        loaded: list[np.ndarray | BadPicture] = []
        for picture in pictures:
            try:
                loaded.append(self.vision.input_for(picture))
            except BadPicture as error:
                loaded.append(error)
        return loaded


def _converted_weights(vision: VisionEncoder, dtype: torch.dtype) -> dict[str, Tensor]:
    """Autocast would convert frozen weights again for every batch. BatchNorm's stay as its statistics are."""
    weights = {}
    for name, parameter in vision.named_parameters():
        owner = vision.get_submodule(name.rpartition(".")[0])
        if parameter.dtype != dtype and not isinstance(owner, nn.modules.batchnorm._NormBase):
            weights[name] = parameter.detach().to(dtype)
    return weights
