"""Weights on regions, as maps on which their boxes can be seen."""

import numpy as np

SIDE = 112  # points of a map
_RIM = 0.8  # a box's level at its edge, against 1 at its centre, so that its peak lies there


def placed(weights: np.ndarray, boxes: np.ndarray | None) -> np.ndarray:
    """Weights [T,h,w] on boxes [h·w,4] to maps [T,SIDE,SIDE] with the same sums. A grid's stay as they are.

    Each point has the level of the strongest box around it. A box that stands several times gets their sum.
    """
    if boxes is None:
        return weights
    weights = weights.reshape(-1, len(boxes))
    distinct, which = np.unique(boxes, axis=0, return_inverse=True)
    shares = weights @ np.eye(len(distinct), dtype=weights.dtype)[which.ravel()]
    rows, columns = _profiles(distinct[:, 1], distinct[:, 3]), _profiles(distinct[:, 0], distinct[:, 2])
    shapes = np.minimum(rows[:, :, None], columns[:, None])  # [K,SIDE,SIDE]
    maps = np.array([(share[:, None, None] * shapes).max(0) for share in shares], np.float32)
    maps = maps.reshape(-1, SIDE, SIDE)
    return maps * (weights.sum(1) / maps.sum((1, 2)).clip(1e-12))[:, None, None]


def _profiles(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """[K,SIDE]: on one axis, each box's level at each point."""
    centres, radii = (starts + stops)[:, None] / 2, np.maximum((stops - starts)[:, None] / 2, 1 / SIDE)
    distances = np.abs((np.arange(SIDE) + 0.5) / SIDE - centres) / radii
    return np.where(distances <= 1, 1 - (1 - _RIM) * distances, 0)
