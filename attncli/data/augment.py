"""Random changes to training pictures. No flips or tints, since captions name sides and colours."""

import numpy as np
from PIL import Image

_WARP = 0.09  # how far each corner may move, as a share of the side
# An encoder trained from scratch sees this share of pictures as bare background. Otherwise one caption comes
# to stand for "I see nothing", and its attention learns to avoid the object.
_BLANK = 0.08


def augment(pixels: np.ndarray, dice: np.random.Generator, from_scratch: bool) -> np.ndarray:
    """Shift, stretch and turn pixels [size,size,3] a little, by moving their corners."""
    size = len(pixels)
    background = np.sort(pixels[::8, ::8].reshape(-1, 3), 0)[len(pixels[::8]) ** 2 // 2]  # the median
    if from_scratch and dice.random() < _BLANK:
        return np.full_like(pixels, background)
    corners = (np.array([0, 0, 0, 1, 1, 1, 1, 0]) + dice.uniform(-_WARP, _WARP, 8)) * size
    warped = Image.fromarray(pixels).transform(
        (size, size), Image.Transform.QUAD, corners.tolist(), Image.Resampling.BILINEAR,
        fillcolor=tuple(background.tolist()),
    )  # fmt: skip
    return np.asarray(warped)
