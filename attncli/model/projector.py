"""From an encoder's features to the cells that a decoder attends to."""

import math

import torch
from torch import Tensor, nn

from attncli.base.dropout import ByteDropout

_OCTAVES = 3  # of the sines that tell a cell where it is


class Projector(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int, width: int, has_boxes: bool) -> None:
        super().__init__()
        self.has_boxes = has_boxes
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))
        self.dropout = ByteDropout(0.0)  # training sets its rate
        self.linear = nn.Linear(channels, width)
        self.position = nn.Linear(4 * _OCTAVES, width, bias=False)
        self.norm = nn.LayerNorm(width)

    def standardise(self, sample: Tensor) -> None:
        """Scale each channel to zero mean and unit variance on features [B,h,w,C]."""
        std, mean = torch.std_mean(sample.float().flatten(0, 2), 0, correction=0)
        floor = 0.1 * std.mean().item() + 1e-6  # or a dead channel would blow up
        self.mean.copy_(mean)
        self.scale.copy_(1 / std.clamp(min=floor))

    def forward(self, features: Tensor) -> Tensor:
        """Features [B,h,w,C] to cells [B,h,w,D]."""
        cells = self.linear(self.dropout((features - self.mean) * self.scale))
        where = self.position(_waves(_box_centres(features) if self.has_boxes else _grid_centres(features)))
        return self.norm(cells + where).to(cells.dtype)


def _grid_centres(features: Tensor) -> Tensor:
    """Each cell's row and column, from 0 to 1: [h,w,2]."""
    rows, columns = ((torch.arange(n, device=features.device) + 0.5) / n for n in features.shape[1:3])
    return torch.stack(torch.meshgrid(rows, columns, indexing="ij"), -1)


def _box_centres(features: Tensor) -> Tensor:
    """The same for regions: [B,h,w,2]."""
    return (features[..., -4:-2] + features[..., -2:]).flip(-1) / 2


def _waves(centres: Tensor) -> Tensor:
    """Sines and cosines [...,4·octaves] of centres [...,2]."""
    angles = (centres[..., None] * math.pi * 2 ** torch.arange(_OCTAVES, device=centres.device)).flatten(-2)
    return torch.cat([angles.sin(), angles.cos()], -1)
