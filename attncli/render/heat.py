"""Attention weights as colour on the pixels that they belong to."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from attncli.data.pictures import load_picture

if TYPE_CHECKING:
    from attncli.captions import Caption

_OPACITY = 0.55


class WordMap(NamedTuple):
    word: str
    note: str  # its probability, and how much it looked if that was not fully
    weights: np.ndarray  # [h,w]


def word_maps(caption: "Caption", maps: np.ndarray) -> Iterator[WordMap]:
    looked = maps.sum((1, 2))
    for word, probability, weights, share in zip(
        caption.words, caption.probabilities, maps, looked, strict=True
    ):
        yield WordMap(
            word, f"p = {probability:.2f}" + f", looked {share:.0%}" * bool(looked.min() < 0.98), weights
        )


def photo_of(caption: "Caption", side: int) -> Image.Image:
    """The picture in its own shape, with its longer side `side` pixels."""
    photo = load_picture(caption.image, side)
    scale = side / max(photo.size)
    size = max(1, round(photo.width * scale)), max(1, round(photo.height * scale))
    return photo.resize(size, Image.Resampling.LANCZOS)


def heat(weights: np.ndarray, size: tuple[int, int], cell_offset: float) -> np.ndarray:
    """Weights [h,w] to levels [height,width] in 0..1, whose peak is how much the word looked at all."""
    one_cell = np.count_nonzero(weights) == 1
    rows, columns = (
        _spread(cells, pixels, cell_offset, one_cell)
        for cells, pixels in zip(weights.shape, size[::-1], strict=True)
    )
    levels = rows @ weights @ columns.T
    flat = np.ptp(weights) < 1e-6 * weights.max() and not one_cell  # no peak, so nothing glows
    return levels * min(weights.sum(), 1) / max(levels.max(), 1e-12) * (0.3 if flat else 1)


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
