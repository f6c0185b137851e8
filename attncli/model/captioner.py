"""The network around a decoder plugin: projection, word embedding and output layer."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from attncli.api import Attended, Attention, Decoder
from attncli.data.batches import Text

_OCTAVES = 3  # of the sines that tell a cell where it is


class Captioner(nn.Module):
    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(
        self,
        channels: int,
        words: int,
        width: int,
        attention: Callable[[int], Attention],
        decoder: Callable[[int, Callable[[], Attention]], Decoder],
    ) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("feature_mean", torch.zeros(channels))
        self.register_buffer("feature_scale", torch.ones(channels))
        self.projection = nn.Linear(channels, width)
        self.position = nn.Linear(4 * _OCTAVES, width, bias=False)
        self.norm = nn.LayerNorm(width)
        self.embedding = nn.Parameter(torch.randn(words, width) / math.sqrt(width))  # also the output layer
        self.word_bias = nn.Parameter(torch.zeros(words))
        self.decoder = decoder(width, lambda: attention(width))
        self.dropout, self.feature_dropout = 0.0, 0.0  # training sets them

    def standardise(self, sample: Tensor) -> None:
        """Scale each channel to zero mean and unit variance on features [B,h,w,C]."""
        std, mean = torch.std_mean(sample.float().flatten(0, 2), 0, correction=0)
        self.feature_mean.copy_(mean)
        self.feature_scale.copy_(1 / std.clamp(min=0.1 * std.mean().item() + 1e-6))

    def see(self, features: Tensor) -> Tensor:
        """An encoder's features [B,h,w,C] to the decoder's [B,h,w,D]."""
        standard = (features - self.feature_mean) * self.feature_scale
        cells = self.projection(self._drop(standard, self.feature_dropout))
        where = self.position(_coordinates(features.size(1), features.size(2), features.device))
        return self.norm(cells + where).to(cells.dtype)

    def embed(self, words: Tensor) -> Tensor:
        """Word numbers [...] to the decoder's input [...,X]."""
        vectors = nn.functional.embedding(words, self.embedding) * math.sqrt(self.width)
        return self.decoder.before(self._drop(vectors, self.dropout))

    def logits(self, hidden: Tensor) -> Tensor:
        """The decoder's output [...,H] to scores for the next word [...,V]."""
        vectors = self.decoder.after(self._drop(hidden, self.dropout))
        return nn.functional.linear(self._drop(vectors, self.dropout), self.embedding, self.word_bias)

    def forward(self, features: Tensor, text: Text) -> tuple[Tensor, list[Attended]]:
        """Teacher forcing: logits [M,V] for the real words, and each attention's reads with Q = P."""
        hidden, attended = self.decoder(self.embed(text.words), self.see(features), text.lanes)
        return self.logits(hidden.flatten(0, 1).index_select(0, text.real)), attended

    def _drop(self, x: Tensor, rate: float) -> Tensor:
        if not (self.training and rate):
            return x
        if not x.is_cpu:
            return nn.functional.dropout(x, rate)
        # Random numbers are most of dropout's cost on a CPU, so cut each 64-bit one into eight.
        noise = torch.randint(-(2**63), 2**63 - 1, (-(-x.numel() // 8),)).view(torch.uint8)
        cut = min(round(rate * 256), 255)
        return x * (noise[: x.numel()].view(x.shape) >= cut).to(x.dtype).mul_(256 / (256 - cut))


def _coordinates(height: int, width: int, device: torch.device) -> Tensor:
    """Sines and cosines of each cell's row and column: [h,w,4·octaves]."""
    rows, columns = ((torch.arange(n, device=device) + 0.5) / n for n in (height, width))
    grid = torch.stack(torch.meshgrid(rows, columns, indexing="ij"), -1)
    angles = (grid[..., None] * math.pi * 2 ** torch.arange(_OCTAVES, device=device)).flatten(2)
    return torch.cat([angles.sin(), angles.cos()], -1)
