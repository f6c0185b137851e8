import torch
from torch import Tensor

from attncli.api import Attended, Attention


class MeanFeature(Attention):
    """No attention: every word reads the mean of all cells. The baseline for the others."""

    def prepare(self, features: Tensor) -> tuple[Tensor, int]:
        return features.mean((1, 2))[:, None], features.size(1) * features.size(2)

    def forward(self, query: Tensor, memory: tuple[Tensor, int]) -> Attended:
        mean, cells = memory
        weights = torch.full((*query.shape[:2], cells), 1 / cells, device=query.device)
        # Under torchrun, the layers that make a query need a gradient, even one of zero.
        return Attended(mean + 0 * query, weights)
