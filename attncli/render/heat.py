"""A map's weights as colour on the pixels that they belong to."""

from functools import cache

import numpy as np
from PIL import Image

_OPACITY = 0.55
_FLAT_LEVEL = 0.3  # of a map with no peak


def heat(weights: np.ndarray, size: tuple[int, int], cell_offset: float) -> np.ndarray:
    """Weights [h,w] to levels [height,width] in 0..1, whose peak is the sum of the weights."""
    one_cell = np.count_nonzero(weights) == 1
    width, height = size
    rows = _spread(weights.shape[0], height, cell_offset, sharp=one_cell)
    columns = _spread(weights.shape[1], width, cell_offset, sharp=one_cell)
    levels = rows @ weights @ columns.T
    peak = min(weights.sum(), 1)
    if np.ptp(weights) < 1e-6 * weights.max() and not one_cell:
        peak *= _FLAT_LEVEL
    return levels * peak / max(levels.max(), 1e-12)


def coloured(levels: np.ndarray) -> Image.Image:
    """Levels in 0..1 as a half-transparent palette picture."""
    image = Image.fromarray((levels * 255).round().astype(np.uint8))
    image.putpalette(_palette(), "RGBA")
    return image


def overlay(photo: Image.Image, weights: np.ndarray, cell_offset: float) -> Image.Image:
    layer = coloured(heat(weights, photo.size, cell_offset)).convert("RGBA")
    return Image.alpha_composite(photo.convert("RGBA"), layer).convert("RGB")


def _spread(cells: int, pixels: int, cell_offset: float, sharp: bool) -> np.ndarray:
    """[pixels,cells]: each cell's share of each pixel, on one axis."""
    place = (np.arange(pixels) + 0.5) * cells / pixels - cell_offset
    distance = place[:, None] - np.arange(cells)
    if sharp:
        return (np.abs(distance) <= 0.5).astype(np.float32)
    bell = np.exp(-2 * distance**2, dtype=np.float32)
    return bell / bell.sum(1, keepdims=True)


@cache
def _palette() -> bytes:
    """Inferno, which is perceptually uniform."""
    from matplotlib import colormaps

    return colormaps["inferno"](np.arange(256), alpha=_OPACITY, bytes=True).tobytes()
