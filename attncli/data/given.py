"""The things that a program may hand over as pictures."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from attncli.base.errors import UserError
from attncli.data.pictures import Picture, find_pictures

_BYTES = bytes | bytearray | memoryview


def is_one_picture(given: Any) -> bool:
    """And not a folder, a batch or a list."""
    if isinstance(given, str | os.PathLike):
        return not Path(given).is_dir()
    if _is_array(given):
        return given.ndim < 4
    return isinstance(given, Image.Image | _BYTES | Mapping) or hasattr(given, "read")


def pictures_in(given: Any) -> list[Picture]:
    if isinstance(given, str | os.PathLike):
        return list(find_pictures([Path(given)]))
    if is_one_picture(given):
        return [_picture(given)]
    if not isinstance(given, Iterable):
        raise UserError(
            f"A picture is a path, a PIL image, bytes, an open file, an array or a tensor, not {given!r:.40}."
        )
    return [picture for each in given for picture in pictures_in(each)]


def _picture(given: Any) -> Picture:
    if isinstance(given, Image.Image):
        return given
    if isinstance(given, _BYTES):
        return bytes(given)
    if isinstance(given, Mapping):
        return lambda: given
    if _is_array(given):
        return lambda: _as_numpy(given)
    if not isinstance(given.read(0), bytes):
        raise UserError("This file is open as text. Open it with 'rb'.")
    if getattr(given, "seekable", bool)():
        given.seek(0)  # as Pillow does, since it has often just been written
    return given.read()


def _is_array(given: Any) -> bool:
    """Not one of paths, and not a column of a table."""
    return hasattr(given, "requires_grad") or (isinstance(given, np.ndarray) and given.dtype.kind in "biuf")


def _as_numpy(array: Any) -> np.ndarray:
    if isinstance(array, np.ndarray):
        return array
    tensor = array.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()
