import torch
from torch import Tensor

from attn_plugins.attention._additive import AdditiveScore
from attncli.api import Attended, Attention


class Hard(Attention):
    """Reads one cell per word: sampled in training and learnt by REINFORCE, the likeliest at test time.

    hidden: the size of the scoring layer.
    expectation: the share of training reads that take the soft mean instead of a sample.
    reinforce: the weight of the REINFORCE term.
    entropy: the weight of the reward for keeping the choice open.
    """

    def __init__(
        self,
        width: int,
        *,
        hidden: int = 128,
        expectation: float = 0.5,
        reinforce: float = 0.1,
        entropy: float = 0.002,
    ):
        super().__init__(width)
        if not 0 <= expectation <= 1:
            raise ValueError("expectation must be from 0 to 1")
        self.score = AdditiveScore(width, hidden)
        self.expectation, self.reinforce, self.entropy = expectation, reinforce, entropy

    def prepare(self, features: Tensor) -> tuple[Tensor, Tensor]:
        cells = features.flatten(1, 2)
        return cells, self.score.key(cells)

    def forward(self, query: Tensor, memory: tuple[Tensor, Tensor]) -> Attended:
        cells, keys = memory
        log_probs = self.score(query, keys).log_softmax(-1)
        gumbel = -(-torch.rand_like(log_probs).log()).log() if self.training else 0
        cell = (log_probs + gumbel).argmax(-1, keepdim=True)
        one_hot = torch.zeros_like(log_probs).scatter(-1, cell, 1.0)
        if not self.training:
            return Attended(one_hot @ cells, one_hot)

        probs = log_probs.exp()
        sampled = torch.rand(cell.shape, device=cell.device) >= self.expectation
        weights = torch.where(sampled, one_hot, probs)
        log_prob = (log_probs.gather(-1, cell) * sampled)[..., 0]
        negative_entropy = (probs * log_probs).sum(-1)
        return Attended(weights @ cells, weights, self.reinforce * log_prob, self.entropy * negative_entropy)
