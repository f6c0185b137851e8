from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, Literal

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import cosine_similarity

from attn_plugins.encoders.clip import CLIP
from attncli.api import Metric, Text, Truth, UserError, download

_PROMPT = "A photo depicts "
_WEIGHT = 2.5


class CLIPScore(Metric):
    """CLIPScore (Hessel et al.): how well a caption fits the picture itself, to CLIP ViT-B/32.

    As in the paper, CLIP sees the picture's central square. The true captions play no part.

    device: where CLIP runs.
    """

    labels = {"clipscore": "CLIPScore"}

    def __init__(self, *, device: Literal["cpu", "cuda"] = "cpu"):
        if device == "cuda" and not torch.cuda.is_available():
            raise ValueError("there is no CUDA device")
        self._clip = _clip_on(device)
        self._pictures: dict[Truth, Tensor] = {}

    def prepare(self, truths: Sequence[Truth]) -> None:
        if any(truth.image is None for truth in truths):
            raise UserError("The metric 'clipscore' needs pictures, and the captions of --text have none.")

    def measure(self, truth: Truth, captions: Sequence[Text]) -> list[float]:
        if truth.image and truth not in self._pictures:
            self._pictures[truth] = self._clip.picture(truth.image())
        similarity = cosine_similarity(self._clip.texts(tuple(captions)), self._pictures[truth])
        return (_WEIGHT * similarity.clamp(min=0)).tolist()


class _Towers:
    """Both halves of CLIP."""

    def __init__(self, device: str) -> None:
        from torchvision import transforms

        encoder: Any = CLIP()
        tensors, how = load_file(download(encoder.weights)), encoder.preprocessing
        encoder.load_pretrained(tensors)
        self._device = device
        self._vision = encoder.body.to(device).eval()
        self._text = encoder.text_encoder(tensors).to(device).eval()
        self._pixels = transforms.Compose(
            [
                transforms.Resize(how.size, transforms.InterpolationMode.BICUBIC),
                transforms.CenterCrop(how.size),
                transforms.ToTensor(),
                transforms.Normalize(how.mean, how.std),
            ]
        )
        self.texts = lru_cache(1)(self._texts)  # the constant caption is asked about once a picture

    @torch.no_grad()
    def picture(self, image: Any) -> Tensor:
        return self._vision(self._pixels(image)[None].to(self._device))

    @torch.no_grad()
    def _texts(self, captions: Sequence[str]) -> Tensor:
        return self._text([_PROMPT + caption for caption in captions])


_clip_on = cache(_Towers)  # training and validation share one
