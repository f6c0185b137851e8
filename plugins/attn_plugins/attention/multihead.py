from torch import Tensor, nn

from attncli.api import Attended, Attention


class MultiHead(Attention):
    """Scaled dot-product attention with several heads (Vaswani et al.).

    heads: how many; it must divide the model's width.
    """

    asks = "fresh"

    def __init__(self, width: int, *, heads: int = 8):
        super().__init__(width)
        if heads < 1 or width % heads:
            raise ValueError(f"heads ({heads}) must divide the width ({width})")
        self.heads = heads
        self.query, self.value, self.merge = (nn.Linear(width, width) for _ in range(3))
        self.key = nn.Linear(width, width, bias=False)

    def prepare(self, features: Tensor) -> tuple[Tensor, Tensor]:
        cells = features.flatten(1, 2)
        keys = self._split(self.key(cells)) * (self.heads / self.width) ** 0.5
        return keys.contiguous(), self._split(self.value(cells)).contiguous()

    def forward(self, query: Tensor, memory: tuple[Tensor, Tensor]) -> Attended:
        keys, values = memory
        heads = (self._split(self.query(query)) @ keys.mT).float().softmax(-1)  # [B,heads,Q,L]
        context = self.merge((heads @ values).transpose(1, 2).flatten(2))
        return Attended(context, heads.mean(1), heads=heads.transpose(1, 2))

    def _split(self, x: Tensor) -> Tensor:
        """[B,n,D] to [B,heads,n,D/heads]."""
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)
