"""An array as a picture."""

import numpy as np
from PIL import Image

from attncli.data.appearance import in_8_bits

_CHANNELS = (1, 3, 4)
_OVERSHOOT = 0.25  # of the range, as resizing leaves it
_DARKEST_WHITE = 16  # of floats from 0 to 255, to tell them from normalised ones


def picture_of(array: np.ndarray) -> Image.Image:
    """From [H,W], [H,W,C] or [C,H,W], in grey, RGB or RGBA. A ValueError says what is in doubt."""
    pixels = _channels_last(array)
    if pixels.shape[-1] == 1:
        pixels = pixels[..., 0]
    return Image.fromarray(_as_bytes(pixels))


def _channels_last(array: np.ndarray) -> np.ndarray:
    if array.ndim == 2 and array.size:
        return array[..., None]
    is_3d = array.ndim == 3 and array.size
    first, last = (bool(is_3d and array.shape[axis] in _CHANNELS) for axis in (0, -1))
    if first and last:
        raise ValueError(f"an array of shape {array.shape} could have its channels first or last")
    if not (first or last):
        raise ValueError(f"an array of shape {array.shape} is none of [H,W], [H,W,C] and [C,H,W]")
    return array if last else np.moveaxis(array, 0, -1)


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16:
        return in_8_bits(pixels.astype(np.float32))
    low, high, is_float = float(pixels.min()), float(pixels.max()), pixels.dtype.kind == "f"

    def fits(white: int) -> bool:
        slack = _OVERSHOOT * white if is_float else 0
        return -slack <= low and high <= white + slack

    if fits(1):
        white = 1
    elif fits(255) and (high >= _DARKEST_WHITE or not is_float):
        white = 255
    else:
        raise ValueError(
            f"an array's values must run from 0 to 1 or to 255, and not be normalised; these run from "
            f"{low:.3g} to {high:.3g}"
        )
    return (pixels * (255 / white)).round().clip(0, 255).astype(np.uint8)
