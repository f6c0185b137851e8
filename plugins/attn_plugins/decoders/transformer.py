from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from attn_plugins.decoders._causal import Heads
from attn_plugins.decoders._stack import Layer, Stack
from attncli.api import Attended, Attention, ByteDropout


class Transformer(Stack):
    """A pre-norm Transformer whose layers each look at the image with their own attention.

    layers: how many.
    heads: of the self-attention over words; it must divide the model's width.
    shared_keys: give those heads one key and value a word (multi-query attention), which is faster.
    dropout: on each sublayer's output.
    shortcut: give each word the mean cell, and give an output layer what the last layer read.
    """

    former_defaults = {"shared_keys": False, "shortcut": False}
    layers: Any

    def __init__(
        self,
        width: int,
        attention: Callable[[], Attention],
        *,
        layers: int = 2,
        heads: int = 8,
        shared_keys: bool = True,
        dropout: float = 0.1,
        shortcut: bool = True,
    ):
        super().__init__(width, attention)
        if layers < 1 or heads < 1 or width % heads:
            raise ValueError(f"it needs a layer, and heads ({heads}) must divide the width ({width})")
        own = Heads(1, heads, width // heads) if shared_keys else Heads(heads, 1, width // heads)
        self.layers = nn.ModuleList(_Layer(width, attention(), own, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.scene = nn.Linear(width, width) if shortcut else None
        self.output = nn.Linear(2 * width, width) if shortcut else None

    def enter(self, x: Tensor, steps: Tensor, mean: Tensor) -> Tensor:
        unit = torch.arange(self.width, device=x.device)
        angles = steps[:, None] / 10_000 ** (unit // 2 * 2 / self.width)
        x = x + torch.where(unit % 2 == 0, angles.sin(), angles.cos())
        return x + self.scene(mean) if self.scene else x

    def leave(self, x: Tensor, read: Attended) -> Tensor:
        return torch.cat([self.norm(x), read.context], -1) if self.output else x

    def after(self, hidden: Tensor) -> Tensor:
        return self.output(hidden) if self.output else self.norm(hidden)


class _Layer(Layer):
    def __init__(self, width: int, attention: Attention, heads: Heads, dropout: float):
        super().__init__()
        self.heads, self.attention, self.drop = heads, attention, ByteDropout(dropout)
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, heads.projected, bias=False))
        self.merge = nn.Linear(width, width)
        self.ask = nn.LayerNorm(width, elementwise_affine=False)  # an attention may ignore its query
        self.think = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def projected(self, x: Tensor) -> Tensor:
        return self.project(x)

    def heard(self, x: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        x = x + self.drop(self.merge(mixed))
        return x, self.ask(x)

    def told(self, x: Tensor, context: Tensor) -> Tensor:
        x = x + self.drop(context)
        return x + self.drop(self.think(x))
