"""From an encoder's features to the cells that a decoder attends to."""

import math

import torch
from torch import Tensor, nn

from attncli.base.dropout import ByteDropout

_OCTAVES = 3  # of the sines that tell a cell where it is


class Projector(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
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
        where = self.position(_coordinates(features.size(1), features.size(2), features.device))
        return self.norm(cells + where).to(cells.dtype)


def _coordinates(height: int, width: int, device: torch.device) -> Tensor:
    """Sines and cosines of each cell's row and column: [h,w,4·octaves]."""
    rows, columns = ((torch.arange(n, device=device) + 0.5) / n for n in (height, width))
    grid = torch.stack(torch.meshgrid(rows, columns, indexing="ij"), -1)
    angles = (grid[..., None] * math.pi * 2 ** torch.arange(_OCTAVES, device=device)).flatten(2)
    return torch.cat([angles.sin(), angles.cos()], -1)
