import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attn_plugins.attention.multihead import MultiHead
from attncli.api import Attended, Attention


class AoA(Attention):
    """Attention on attention (Huang et al.): cells first read each other, and a gate filters each read.

    heads: how many; it must divide the model's width.
    refiners: the layers in which the cells read each other; the paper has 6.
    """

    asks = "fresh"

    def __init__(self, width: int, *, heads: int = 8, refiners: int = 1):
        super().__init__(width)
        if refiners < 0:
            raise ValueError("refiners must not be negative")
        self.refiners = nn.ModuleList(_GatedRead(width, heads) for _ in range(refiners))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(refiners))
        self.read = _GatedRead(width, heads)

    def prepare(self, features: Tensor) -> tuple[Tensor, Tensor]:
        for refiner, norm in zip(self.refiners, self.norms, strict=True):
            change = refiner(features.flatten(1, 2), refiner.prepare(features)).context
            features = norm(features + change.view_as(features))
        return self.read.prepare(features)

    def forward(self, query: Tensor, memory: tuple[Tensor, Tensor]) -> Attended:
        return self.read(query, memory)


class _GatedRead(MultiHead):
    def __init__(self, width: int, heads: int):
        super().__init__(width, heads=heads)
        self.merge = nn.Identity()  # the gate mixes the heads
        self.gate = nn.Linear(2 * width, 2 * width)

    def forward(self, query: Tensor, memory: tuple[Tensor, Tensor]) -> Attended:
        read = super().forward(query, memory)
        return read._replace(context=F.glu(self.gate(torch.cat([read.context, query], -1))))
