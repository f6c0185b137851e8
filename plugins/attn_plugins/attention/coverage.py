import torch
from torch import Tensor, nn

from attn_plugins.attention._additive import AdditiveScore
from attncli.api import Attended, Attention, State


class Coverage(Attention):
    """Additive attention that knows how much of each cell the caption has used (Tu et al.).

    hidden: the size of the scoring layer.
    fertility: the most attention that a cell can be expected to get from one caption.
    """

    remembers = True

    def __init__(self, width: int, *, hidden: int = 128, fertility: float = 2.0):
        super().__init__(width)
        if fertility <= 0:
            raise ValueError("fertility must be above 0")
        self.score, self.most = AdditiveScore(width, hidden), fertility
        self.fertility = nn.Linear(width, 1)
        self.wish = nn.Linear(width, 1)  # for used cells; a word may want them again, or others

    def prepare(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        cells = features.flatten(1, 2)
        return cells, self.score.key(cells), self.most * self.fertility(cells).float().sigmoid().mT

    def first_state(self, memory: tuple[Tensor, ...], n: int) -> State:
        """The coverage [B,n,L]."""
        return (torch.zeros_like(memory[2]).expand(-1, n, -1),)

    def forward_step(self, query: Tensor, memory: tuple[Tensor, ...], state: State) -> tuple[Attended, State]:
        (cells, keys, fertility), (covered,) = memory, state
        weights = (self.score(query, keys) + self.wish(query) * covered.tanh()).softmax(-1)
        return Attended(weights @ cells, weights), (covered + weights / (fertility + 1e-3),)
