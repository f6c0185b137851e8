"""From a text's embedding to made-up features of a picture that it describes.

Texts and pictures share a space, but lie apart in it, and a picture holds more than its captions say. A
bridge moves an embedding to where such a picture's mean cell would be, and adds noise for what is left open.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

_RIDGE = 2.0  # times an embedding's mean squared length
_RESIDUAL_NOISE = 0.8  # of what the regression cannot explain
_PRIOR_PAIRS = 100  # with as many pairs, half of the noise is independent in each channel
_BLIND_NOISE = 1.8  # times the spread of pictures, where there are no pairs


class Bridge(NamedTuple):
    centres: Tensor  # [N,C], for each text
    noise: Tensor  # [C,C], which turns white noise into a picture's distance from its text's centre


def paired_bridge(texts: Tensor, pair_texts: Tensor, pair_cells: Tensor) -> Bridge:
    """For texts [N,E], by ridge regression from captioned pictures' texts [n,E] to their mean cells [n,C].

    It shrinks towards copying the embedding into the last E channels, so few pairs will do.
    """
    (n, shared), channels = pair_texts.shape, pair_cells.size(1)
    text_mean, cell_mean = pair_texts.mean(0), pair_cells.mean(0)
    x, y = (pair_texts - text_mean).double(), (pair_cells - cell_mean).double()
    identity, energy = torch.eye(shared, dtype=torch.float64), x.square().sum().clamp(min=1e-9)
    prior = F.pad(identity, (channels - shared, 0)) * (x * y[:, -shared:]).sum() / energy
    solver = torch.linalg.solve(x.T @ x + _RIDGE * energy / n * identity, x.T)  # [E,n]
    weights = prior + solver @ (y - x @ prior)

    leverage = (x * solver.T).sum(1, keepdim=True)
    residuals = (y - x @ weights) / (1 - leverage)  # as if each pair had been left out
    covariance = residuals.T @ residuals / n
    blended = (n * covariance + _PRIOR_PAIRS * torch.diag(covariance.diag() + 1e-9)) / (n + _PRIOR_PAIRS)
    noise = _RESIDUAL_NOISE * torch.linalg.cholesky(blended).T
    return Bridge((texts - text_mean) @ weights.float() + cell_mean, noise.float())


def blind_bridge(texts: Tensor, cell_mean: Tensor, cell_std: Tensor) -> Bridge:
    """For texts [N,E], knowing only each channel's mean and spread [C] over some pictures."""
    shared, others = texts.size(1), len(cell_mean) - texts.size(1)
    radius = cell_std[-shared:].norm() / (1 + _BLIND_NOISE**2) ** 0.5  # so that the total spread is theirs
    offsets = F.pad(radius * F.normalize(texts - texts.mean(0), dim=1), (others, 0))
    noise = torch.full((shared,), _BLIND_NOISE / shared**0.5) * radius
    return Bridge(cell_mean + offsets, torch.diag(F.pad(noise, (others, 0))))
