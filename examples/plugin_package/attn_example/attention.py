from torch import Tensor, nn
from torch.nn.functional import normalize

from attncli.api import Attended, Attention


class Cosine(Attention):
    """Weighs each cell by the cosine of its angle to the query.

    sharpness: how strongly the best cell is preferred.
    """

    asks = "fresh"

    def __init__(self, width: int, *, sharpness: float = 10.0):
        super().__init__(width)
        self.key = nn.Linear(width, width)
        self.sharpness = sharpness

    def prepare(self, features: Tensor) -> tuple[Tensor, Tensor]:
        cells = features.flatten(1, 2)  # [B,L,D]
        return cells, normalize(self.key(cells), dim=-1)

    def forward(self, query: Tensor, memory: tuple[Tensor, Tensor]) -> Attended:
        cells, keys = memory
        weights = (self.sharpness * normalize(query, dim=-1) @ keys.mT).softmax(-1)  # [B,Q,L]
        return Attended(weights @ cells, weights)
