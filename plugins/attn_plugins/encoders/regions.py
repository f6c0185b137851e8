from collections.abc import Mapping
from pathlib import Path

import numpy as np

from attncli.api import Precomputed

_NAMES = {
    "features": ("features", "x", "feat"),
    "boxes": ("boxes", "bbox"),
    "width": ("image_w", "width"),
    "height": ("image_h", "height"),
}


class Regions(Precomputed):
    """A detector's regions, as in bottom-up attention, from one .npz file a picture.

    folder: where the files are, if not beside the pictures.
    channels: of a region's features.
    most: the most regions that a picture has; training takes time in proportion.
    """

    has_boxes = True

    def __init__(self, *, folder: Path | None = None, channels: int = 2048, most: int = 100):
        super().__init__()
        if channels < 1 or most < 1:
            raise ValueError("channels and most must be at least 1")
        self.folder, self.channels, self.most = folder, channels + 4, most

    def read(self, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        """[1,most,channels]: the regions from left to right, each repeated about as often as the others."""
        features, boxes = _named("features", arrays), _boxes(arrays)
        count, channels = len(boxes), self.channels - 4
        if features.ndim != 2 or len(features) != count:
            raise ValueError(f"it has {count} boxes, but features of shape {features.shape}")
        if features.shape[1] != channels:
            raise ValueError(f"it has {features.shape[1]} channels, not {channels}; set -o encoder.channels")
        if count > self.most:
            raise ValueError(f"it has {count} regions, more than {self.most}; raise -o encoder.most")
        order = np.lexsort((*boxes.T, boxes[:, 0] + boxes[:, 2]))
        return np.hstack([features, boxes])[None, order[np.arange(self.most) * count // self.most]]


def _boxes(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """[K,4], as fractions of the picture."""
    boxes = _named("boxes", arrays)
    if boxes.shape[1:] != (4,) or not len(boxes):
        raise ValueError(f"its boxes have the shape {boxes.shape}, not [regions,4]")
    if (boxes[:, 2:] < boxes[:, :2]).any():
        raise ValueError("its boxes are not left, top, right, bottom")
    if boxes.max() > 1.01:
        boxes = boxes / np.tile([_named("width", arrays).item(), _named("height", arrays).item()], 2)
    if boxes.max() > 1.05:
        raise ValueError("its boxes reach beyond its image_w and image_h")
    return boxes.clip(0, 1)


def _named(what: str, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    for name in _NAMES[what]:
        if name in arrays:
            return np.asarray(arrays[name], np.float32)
    raise ValueError(f"it has no array called {' or '.join(_NAMES[what])}, only {', '.join(arrays)}")
