"""Captions' embeddings, from the encoder's text half or from the cache."""

from collections.abc import Sequence

import torch
from torch import Tensor

from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.prefetch import chunks
from attncli.data.corpus import Item, hash_of
from attncli.features.cache import FeatureCache
from attncli.features.extractor import FeatureExtractor
from attncli.features.identity import identity
from attncli.model.vision import VisionEncoder
from attncli.text.pieces import without_accidents

_ENTRY = 2048  # captions in one entry of the cache


class TextEmbedder:
    def __init__(self, vision: VisionEncoder, runtime: Runtime) -> None:
        self._encoder = vision.text_encoder().to(runtime.device, runtime.dtype).eval()
        sample = self._embed(["a photo of a dog on a beach"])
        self.channels, self.length = sample.size(1), sample.float().norm().item()  # of a usual embedding
        self._cache = FeatureCache(f"{vision.spec.name}-text", identity(FeatureExtractor(vision, runtime)))

    def __call__(self, items: Sequence[Item]) -> Tensor:
        """The mean of each item's captions' embeddings, each scaled to length 1: [N,E]."""
        parts = chunks([caption for item in items for caption in item.captions], _ENTRY)
        embeddings = torch.empty(sum(map(len, parts)), self.channels, dtype=torch.float16)
        with terminal.progress("Encoding text", len(embeddings), "captions") as advance:
            for part, rows in zip(parts, embeddings.split(_ENTRY), strict=True):
                digest = hash_of([repr(part)])[:32]
                if digest not in self._cache:
                    self._cache.add(digest, self._embed(part).numpy().tobytes())
                self._cache.read_into(digest, rows.numpy())
                advance(len(part))
        groups = embeddings.split([len(item.captions) for item in items])
        return torch.stack([torch.nn.functional.normalize(group.float(), dim=1).mean(0) for group in groups])

    @torch.no_grad()
    def _embed(self, captions: Sequence[str]) -> Tensor:
        return self._encoder([without_accidents(caption) for caption in captions]).half().cpu()
