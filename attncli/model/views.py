"""Several views of one picture, and putting what was found in them back on one finer grid."""

import torch
from torch import Tensor
from torch.nn import functional as F

# Left, top and side, as fractions: the whole picture first, then a close-up of each corner.
VIEWS = [(0, 0, 1), (0, 0, 2 / 3), (1 / 3, 0, 2 / 3), (0, 1 / 3, 2 / 3), (1 / 3, 1 / 3, 2 / 3)]
FINER = 4  # points of the finer grid for each cell, along a side
_BLUR = 0.7  # in cells of the whole picture


def views_of(images: Tensor, count: int = len(VIEWS)) -> Tensor:
    """[B,H,W,C] to each of the first views, enlarged to the same size: [B,V,H,W,C]."""
    images, views = images.permute(0, 3, 1, 2).float(), []
    for left, top, side in VIEWS[:count]:
        move = images.new_tensor([[side, 0, 2 * left + side - 1], [0, side, 2 * top + side - 1]])
        grid = F.affine_grid(move.expand(len(images), 2, 3), list(images.shape), align_corners=False)
        views.append(F.grid_sample(images, grid, padding_mode="border", align_corners=False))
    return torch.stack(views, 1).permute(0, 1, 3, 4, 2)


def merged(shares: Tensor, cell_offset: float) -> Tensor:
    """Each view's cells [...,V,h,w] as bells on one map [...,FINER·h,FINER·w] that sums to 1."""
    lefts, tops, sides = shares.new_tensor(VIEWS[: shares.size(-3)]).T
    rows = _bells(tops, sides, shares.size(-2), cell_offset)
    columns = _bells(lefts, sides, shares.size(-1), cell_offset)
    maps = (rows.mT @ shares @ columns).sum(-3)
    return maps / maps.sum((-2, -1), keepdim=True)


def _bells(starts: Tensor, sides: Tensor, cells: int, cell_offset: float) -> Tensor:
    """[V,cells,FINER·cells]: on one axis, how much each view's each cell gives each point."""
    centres = starts[:, None] * cells + sides[:, None] * (torch.arange(cells).to(starts) + cell_offset)
    points = (torch.arange(FINER * cells).to(starts) + cell_offset) / FINER
    return (-0.5 * ((centres[..., None] - points) / _BLUR) ** 2).exp()
