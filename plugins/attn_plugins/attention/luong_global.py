from typing import Literal

from torch import Tensor, nn

from attn_plugins.attention._additive import AdditiveScore
from attncli.api import Attended, Attention


class Global(Attention):
    """Luong's global attention: all cells, asked with the decoder's fresh state.

    score: how a query and a cell are compared.
    hidden: the size of the scoring layer of `concat`.
    """

    asks = "fresh"

    def __init__(
        self, width: int, *, score: Literal["dot", "general", "concat"] = "general", hidden: int = 128
    ):
        super().__init__(width)
        self.additive = AdditiveScore(width, hidden) if score == "concat" else None
        self.key = nn.Linear(width, width, bias=False) if score == "general" else nn.Identity()

    def prepare(self, features: Tensor) -> tuple[Tensor, ...]:
        cells = features.flatten(1, 2)
        return cells, self.additive.key(cells) if self.additive else self.key(cells) / self.width**0.5

    def scores(self, query: Tensor, keys: Tensor) -> Tensor:
        """[B,Q,L], in float32."""
        return self.additive(query, keys) if self.additive else (query @ keys.mT).float()

    def forward(self, query: Tensor, memory: tuple[Tensor, ...]) -> Attended:
        cells, keys = memory
        weights = self.scores(query, keys).softmax(-1)
        return Attended(weights @ cells, weights)
