"""How like its training pictures a picture is, to a model."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_PROTOTYPES = 64
_PICTURES_A_PROTOTYPE = 8  # at least
_ROUNDS = 10
_CHANNELS_A_PROTOTYPE = 4  # at least, or they would span everything
_LEAST_SPREAD = 0.03
_UNUSUAL = 0.05  # the share of held-out pictures that are less than fully familiar


class Familiarity(nn.Module):
    """By the angle from a picture's mean cell to the space that some prototypes span."""

    centre: Tensor  # [C]
    scale: Tensor  # [C]
    prototypes: Tensor  # [K,C]
    basis: Tensor  # [C,K], orthonormal
    usual: Tensor  # [2]: the mean and spread of held-out pictures' nearness

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name in ("centre", "scale", "prototypes", "usual"):
            self.register_buffer(name, tensors[name])
        self.register_buffer("basis", torch.linalg.qr(self.prototypes.T).Q, persistent=False)

    @classmethod
    def fit(cls, seen: Tensor, held_out: Tensor, scale: Tensor) -> "Familiarity":
        """From two sets of pictures' mean cells [n,C], and each channel's weight [C]."""
        centre = seen.mean(0)
        directions = F.normalize((seen - centre) * scale, dim=1)
        most = min(len(seen) // _PICTURES_A_PROTOTYPE, len(centre) // _CHANNELS_A_PROTOTYPE)
        count = max(1, min(_PROTOTYPES, most))
        prototypes = directions[torch.randperm(len(seen), generator=torch.Generator().manual_seed(0))[:count]]
        for _ in range(_ROUNDS):  # k-means on the sphere
            nearest = (directions @ prototypes.T).argmax(1)
            prototypes = F.normalize(prototypes.index_add(0, nearest, directions), dim=1)
        fitted = cls(centre=centre, scale=scale.clone(), prototypes=prototypes, usual=torch.zeros(2))
        spread, mean = torch.std_mean(fitted.nearness(held_out), correction=0)
        fitted.usual = torch.stack([mean, spread.clamp(min=_LEAST_SPREAD)])
        return fitted

    @classmethod
    def indifferent(cls, channels: int) -> "Familiarity":
        """For a model that has seen no picture, and so finds none stranger than another."""
        centre, scale, prototypes = torch.zeros(channels), torch.ones(channels), torch.zeros(1, channels)
        return cls(centre=centre, scale=scale, prototypes=prototypes, usual=torch.tensor([0.0, 1.0]))

    def nearness(self, cells: Tensor) -> Tensor:
        """Mean cells [B,C] to cosines [B]."""
        return (F.normalize((cells - self.centre) * self.scale, dim=1) @ self.basis).norm(dim=1)

    def typical_cells(self, cells: Tensor) -> Tensor:
        """The prototypes as mean cells [B,K,C], as far from the centre as each of mean cells [B,C] is."""
        distances = ((cells - self.centre) * self.scale).norm(dim=1)
        return self.centre + distances[:, None, None] * self.prototypes / self.scale

    def forward(self, features: Tensor) -> Tensor:
        """Features [B,h,w,C] to [B]: 1 for a usual picture, falling to 0 for one unlike all that it saw."""
        mean, spread = self.usual
        less_near = torch.special.ndtr((self.nearness(features.float().mean((1, 2))) - mean) / spread)
        return (less_near / _UNUSUAL).clamp(max=1)
