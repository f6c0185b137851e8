import torch
from torch import Tensor, nn

from attn_plugins.attention._additive import AdditiveScore
from attncli.api import Attended, Attention


class Adaptive(Attention):
    """Attention with a visual sentinel (Lu et al.), so that a word can choose not to look.

    The weights sum to how much it looked; the rest went to the sentinel.

    hidden: the size of the scoring layer.
    """

    asks = "fresh"

    def __init__(self, width: int, *, hidden: int = 128):
        super().__init__(width)
        self.score = AdditiveScore(width, hidden)
        self.sentinel = nn.Linear(width, 2 * width)

    def prepare(self, features: Tensor) -> tuple[Tensor, Tensor]:
        cells = features.flatten(1, 2)
        return cells, self.score.key(cells)

    def forward(self, query: Tensor, memory: tuple[Tensor, Tensor]) -> Attended:
        cells, keys = memory
        gate, content = self.sentinel(query).chunk(2, -1)
        sentinel = gate.sigmoid() * content.tanh()
        # Each query has its own sentinel, so score it as a one-cell image of its own.
        own = self.score(query.flatten(0, 1)[:, None], self.score.key(sentinel).flatten(0, 1)[:, None])
        shares = torch.cat([self.score(query, keys), own.view(*query.shape[:2], 1)], -1).softmax(-1)
        weights, unseen = shares[..., :-1], shares[..., -1:]
        return Attended(weights @ cells + unseen.to(sentinel.dtype) * sentinel, weights)
