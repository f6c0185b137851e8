from torch import Tensor, nn

from attn_plugins.attention._additive import AdditiveScore
from attncli.api import Attended, Attention


class Soft(Attention):
    """Additive (Bahdanau) attention: a weighted mean of all cells, as in Show, Attend and Tell.

    hidden: the size of the scoring layer.
    gate: scale the context by a gate that the query sets.
    doubly_stochastic: the weight of the penalty that asks a caption to cover every cell.
    """

    def __init__(self, width: int, *, hidden: int = 128, gate: bool = True, doubly_stochastic: float = 0.0):
        super().__init__(width)
        self.score = AdditiveScore(width, hidden)
        self.gate = nn.Linear(width, 1) if gate else None
        self.coverage = doubly_stochastic

    def prepare(self, features: Tensor) -> tuple[Tensor, Tensor]:
        cells = features.flatten(1, 2)
        return cells, self.score.key(cells)

    def forward(self, query: Tensor, memory: tuple[Tensor, Tensor]) -> Attended:
        cells, keys = memory
        weights = self.score(query, keys).softmax(-1)
        gated = weights * self.gate(query).sigmoid() if self.gate else weights
        return Attended(gated @ cells, weights, coverage=self.coverage)
