"""Finding and opening the arrays that were computed for a picture beforehand."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from attncli.data.pictures import ARRAYS, BadPicture, Picture, decoding, require_file

Arrays = Mapping[str, np.ndarray]


def load_features(picture: Picture, folder: Path | None, read: Callable[[Arrays], np.ndarray]) -> np.ndarray:
    """What `read` makes of a picture's .npz file, or of the arrays that a dataset gives in its place."""
    if not isinstance(picture, Path):
        arrays = picture() if callable(picture) else None
        if not isinstance(arrays, Mapping):
            raise BadPicture(picture, "this model takes precomputed features, not pixels")
        return _features(picture, arrays, read)
    file = _file_for(picture, folder)
    with decoding(file):
        require_file(file)
        with np.load(file) as arrays:
            return _features(file, arrays, read)


def _file_for(picture: Path, folder: Path | None) -> Path:
    if picture.suffix.lower() == ARRAYS:
        return picture
    places = [picture.parent, folder] if folder else [picture.parent]
    files = [place / (name + ARRAYS) for place in places for name in (picture.name, picture.stem)]
    for file in filter(Path.is_file, files):
        return file
    raise BadPicture(picture, f"there is no {picture.stem}{ARRAYS} in {' or '.join(map(str, places))}")


def _features(source: Picture, arrays: Arrays, read: Callable[[Arrays], np.ndarray]) -> np.ndarray:
    try:
        features = np.asarray(read(arrays), np.float32)
    except ValueError as error:
        raise BadPicture(source, str(error)) from error
    if not np.isfinite(features).all():
        raise BadPicture(source, "some of its values are not finite")
    return features
