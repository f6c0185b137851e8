from typing import Literal

import torch
from torch import Tensor, nn

from attn_plugins.attention.luong_global import Global
from attncli.api import Attended


class Local(Global):
    """Luong's local attention in two dimensions: a Gaussian window around a predicted centre.

    score: how a query and a cell are compared.
    hidden: the size of the layer that predicts the centre, and of the scoring layer of `concat`.
    radius: half the window's side, as a share of the picture's; never less than one cell.
    pull: the weight of the penalty that draws the centre to the cells that score best, in or out of sight.
    """

    def __init__(
        self,
        width: int,
        *,
        score: Literal["dot", "general", "concat"] = "general",
        hidden: int = 128,
        radius: float = 0.4,
        pull: float = 1.0,
    ):
        super().__init__(width, score=score, hidden=hidden)
        self.centre = nn.Sequential(nn.Linear(width, hidden), nn.Tanh(), nn.Linear(hidden, 2), nn.Sigmoid())
        self.radius, self.pull = radius, pull

    def prepare(self, features: Tensor) -> tuple[Tensor, ...]:
        rows, columns = ((torch.arange(n, device=features.device) + 0.5) / n for n in features.shape[1:3])
        return *super().prepare(features), rows, columns

    def forward(self, query: Tensor, memory: tuple[Tensor, ...]) -> Attended:
        cells, keys, rows, columns = memory
        y, x = self.centre(query).float().split(1, -1)
        down = ((rows - y) / max(self.radius, 1 / rows.size(0)))[..., :, None]  # [B,Q,h,1], in radii
        across = ((columns - x) / max(self.radius, 1 / columns.size(0)))[..., None, :]
        outside = ((down.abs() > 1) | (across.abs() > 1)).flatten(2)
        squared_distance = (down**2 + across**2).flatten(2)
        gaussian = (-2 * squared_distance).exp()  # sigma is half the radius
        scores = self.scores(query, keys)
        weights = scores.masked_fill(outside, -torch.inf).softmax(-1) * gaussian
        if not self.training:
            return Attended(weights @ cells, weights)
        # A cell outside the window gives no gradient, so without this the window settles on a few cells.
        missed_by = (scores.detach().softmax(-1) * squared_distance).sum(-1)
        return Attended(weights @ cells, weights, penalty=self.pull * missed_by)
