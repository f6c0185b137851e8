"""The one picture loader, which training, captioning and drawing share."""

import hashlib
import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from PIL import Image, UnidentifiedImageError

from attncli.base.encoders import Preprocessing
from attncli.base.errors import UserError
from attncli.base.records import PICTURE_SUFFIXES
from attncli.data.appearance import as_seen
from attncli.data.arrays import picture_of

MAX_PIXELS = 80_000_000
_TOO_LARGE = f"it has more than {MAX_PIXELS // 10**6} megapixels; scale it down"
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM")

ARRAYS = ".npz"  # the ending of precomputed features
_NO_PIXELS = "it holds precomputed features, which only an encoder such as 'regions' reads"

Picture = Path | bytes | Image.Image | Callable[[], Any]  # as `Example.image`, or a file's content


class BadPicture(UserError):
    def __init__(self, picture: Picture, reason: str) -> None:
        super().__init__(f"Cannot read {picture if isinstance(picture, Path) else 'a picture'}: {reason}.")


def load_picture(picture: Picture, at_least: int | None = None) -> Image.Image:
    """An upright RGB picture, as a person sees it. A JPEG is decoded only as large as `at_least` needs."""
    if isinstance(picture, Image.Image) or callable(picture):
        image = _made(picture, picture() if callable(picture) else picture)
        with decoding(picture):
            return as_seen(image)
    with _opened(picture) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        return as_seen(image)


def load_pixels(picture: Picture, preprocessing: Preprocessing) -> np.ndarray:
    """The whole picture at the encoder's size: uint8 [size,size,3]."""
    size, resample = preprocessing.size, Image.Resampling[preprocessing.interpolation.upper()]
    return np.asarray(load_picture(picture, size).resize((size, size), resample, reducing_gap=3))


def backdrop(picture: Picture, at_least: int) -> Image.Image:
    """What to draw maps on. For precomputed features that is the picture beside them, or else plain grey."""
    grey = Image.new("RGB", (at_least, at_least), "grey")
    if _is_arrays_file(picture):
        beside = [picture.with_suffix(suffix) for suffix in ("", *PICTURE_SUFFIXES)]
        picture = next(filter(Path.is_file, beside), grey)
    elif callable(picture) and isinstance(picture(), Mapping):
        picture = grey
    return load_picture(picture, at_least)


def digest(picture: Path | Callable[[], Any]) -> str:
    """A name for a picture's content, which survives moving the file."""
    if isinstance(picture, Path):
        check = decoding if _is_arrays_file(picture) else _opened
        with check(picture), picture.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    if isinstance(made := picture(), Mapping):
        content = b"".join(np.asarray(made[name]).tobytes() for name in sorted(made))
    else:
        image = _made(picture, made)
        content = f"{image.mode}{image.size}".encode() + image.tobytes()
    return hashlib.sha256(content).hexdigest()[:32]


def find_pictures(paths: Iterable[Path]) -> list[Path]:
    """Files as they are, and the pictures anywhere under folders, hidden ones aside.

    A missing file or a folder with no pictures stays in the list, and loading it says what is wrong.
    """
    return [picture for path in paths for picture in _pictures_under(path) or [path]]


def _pictures_under(folder: Path) -> list[Path]:
    found = []
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(file for file in found if file.suffix.lower() in PICTURE_SUFFIXES)


def _is_arrays_file(picture: Picture) -> TypeGuard[Path]:
    return isinstance(picture, Path) and picture.suffix.lower() == ARRAYS


def _made(picture: Picture, made: Any) -> Image.Image:
    """What a program handed over, as a PIL image."""
    if isinstance(made, Mapping):
        raise BadPicture(picture, _NO_PIXELS)
    try:
        return made if isinstance(made, Image.Image) else picture_of(np.asarray(made))
    except ValueError as error:
        raise BadPicture(picture, str(error)) from None


@contextmanager
def _opened(picture: Path | bytes) -> Iterator[Image.Image]:
    with decoding(picture):
        if isinstance(picture, Path):
            require_file(picture)
        if _is_arrays_file(picture):
            raise BadPicture(picture, _NO_PIXELS)
        file = picture.open("rb") if isinstance(picture, Path) else io.BufferedReader(io.BytesIO(picture))
        with file, Image.open(file, formats=_formats_for(file.peek(8))) as image:
            if image.width * image.height > MAX_PIXELS:
                raise BadPicture(picture, _TOO_LARGE)
            yield image


@contextmanager
def decoding(picture: Picture) -> Iterator[None]:
    """Turns every failure into a BadPicture. Decoders raise errors of all types on damaged files."""
    try:
        yield
    except BadPicture:
        raise
    except FileNotFoundError:
        raise BadPicture(picture, "there is no such file or folder") from None
    except Image.DecompressionBombError:
        raise BadPicture(picture, _TOO_LARGE) from None
    except UnidentifiedImageError:
        raise BadPicture(picture, f"it is none of {', '.join(_FORMATS)}, HEIC") from None
    except Exception as error:
        reason = getattr(error, "strerror", None) or f"it is damaged ({str(error).strip()})"
        raise BadPicture(picture, reason) from error


def require_file(path: Path) -> None:
    """Opening a pipe or a device could wait for ever."""
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        reason = "it is a folder" if _pictures_under(path) else "there are no pictures in this folder"
        raise BadPicture(path, reason)
    if not stat.S_ISREG(status.st_mode):
        raise BadPicture(path, "it is a pipe or a device, not a file")
    if not status.st_size:
        raise BadPicture(path, "the file is empty")


def _formats_for(start: bytes) -> tuple[str, ...]:
    """HEIC's decoder is loaded only for a file in its kind of container."""
    if start[4:8] != b"ftyp":
        return _FORMATS
    import pillow_heif

    pillow_heif.register_heif_opener()
    return (*_FORMATS, "HEIF")
