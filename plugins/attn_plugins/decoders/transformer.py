from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attncli.api import Attended, Attention, Decoder, Lanes, State, pack, unpack


class Transformer(Decoder):
    """A pre-norm Transformer whose layers each look at the image with their own attention.

    layers: how many.
    heads: of the self-attention over words; it must divide the model's width.
    dropout: on each sublayer's output.
    """

    def __init__(
        self,
        width: int,
        attention: Callable[[], Attention],
        *,
        layers: int = 2,
        heads: int = 8,
        dropout: float = 0.1,
    ):
        super().__init__(width, attention)
        if layers < 1 or heads < 1 or width % heads:
            raise ValueError(f"it needs a layer, and heads ({heads}) must divide the width ({width})")
        self.layers = nn.ModuleList(_Layer(width, attention(), heads, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def start(self, features: Tensor, n: int) -> tuple[Any, State]:
        """The state is each layer's cache of keys and values, [B,N,t,2·D]."""
        empty = features.new_zeros(features.size(0), n, 0, 2 * self.width)
        layers: Any = self.layers
        return [layer.attention.prepare(features) for layer in layers], (empty,) * len(layers)

    def step(self, x: Tensor, t: int, memory: Any, state: State) -> tuple[Tensor, State, list[Attended]]:
        x = x + self._positions(t + 1, x.device)[t]
        caches, reads = [], []
        for layer, cells, cache in zip(self.layers, memory, state, strict=True):
            x, cache, read = layer(x, cells, cache=cache)
            caches.append(cache)
            reads.append(read)
        return x, tuple(caches), reads

    def forward(self, x: Tensor, features: Tensor, lanes: Lanes) -> tuple[Tensor, list[Attended]]:
        x = x + pack(self._positions(len(lanes), x.device).expand(1, lanes[0], -1, -1), lanes)
        reads = []
        for layer, cells in zip(self.layers, self.start(features, lanes[0])[0], strict=True):
            x, _, read = layer(x, cells, lanes=lanes)
            reads.append(read)
        return x, reads

    def after(self, hidden: Tensor) -> Tensor:
        return self.norm(hidden)

    def _positions(self, steps: int, device: torch.device) -> Tensor:
        """Sinusoids [steps,D]."""
        unit = torch.arange(self.width, device=device)
        angles = torch.arange(steps, device=device)[:, None] / 10_000 ** (unit // 2 * 2 / self.width)
        return torch.where(unit % 2 == 0, angles.sin(), angles.cos())


class _Layer(nn.Module):
    def __init__(self, width: int, attention: Attention, heads: int, dropout: float):
        super().__init__()
        self.heads, self.attention, self.drop = heads, attention, nn.Dropout(dropout)
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.merge = nn.Linear(width, width)
        self.ask = nn.LayerNorm(width, elementwise_affine=False)  # an attention may ignore its query
        self.think = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(
        self, x: Tensor, memory: Any, cache: Tensor | None = None, lanes: Lanes = ()
    ) -> tuple[Tensor, Tensor, Attended]:
        """Either one step [B,N,D] after a `cache`, or whole captions [B,P,D] packed by `lanes`."""
        width = x.size(-1)
        projected = self.project(x)
        projected = unpack(projected, lanes) if cache is None else projected[:, :, None]
        queries, pairs = projected.split([width, 2 * width], -1)
        pairs = pairs if cache is None else torch.cat([cache.to(pairs.dtype), pairs], 2)
        q, k, v = (
            part.flatten(0, 1).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (queries, *pairs.chunk(2, -1))
        )
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=cache is None)
        mixed = mixed.transpose(1, 2).reshape(queries.shape)
        x = x + self.drop(self.merge(pack(mixed, lanes) if cache is None else mixed[:, :, 0]))
        read = self.attention(self.ask(x), memory)
        x = x + self.drop(read.context)
        return x + self.drop(self.think(x)), pairs, read
