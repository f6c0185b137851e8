"""The one picture loader, which training, captioning and drawing share."""

import hashlib
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from attncli.base.encoders import Preprocessing
from attncli.base.errors import UserError
from attncli.base.records import PICTURE_SUFFIXES

MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM")

Picture = Path | Image.Image | Callable[[], Image.Image]


class BadPicture(UserError):
    def __init__(self, picture: Picture, reason: str) -> None:
        super().__init__(f"Cannot read {picture if isinstance(picture, Path) else 'a picture'}: {reason}.")


def load_picture(picture: Picture, at_least: int | None = None) -> Image.Image:
    """An upright RGB picture, as a person sees it. A JPEG is decoded only as large as `at_least` needs."""
    if not isinstance(picture, Path):
        return _as_seen(picture if isinstance(picture, Image.Image) else picture())
    with _opened(picture) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        return _as_seen(image)


def load_pixels(picture: Picture, preprocessing: Preprocessing) -> np.ndarray:
    """The whole picture at the encoder's size: uint8 [size,size,3]."""
    size, resample = preprocessing.size, Image.Resampling[preprocessing.interpolation.upper()]
    return np.asarray(load_picture(picture, size).resize((size, size), resample, reducing_gap=3))


def digest(picture: Path | Callable[[], Image.Image]) -> str:
    """A name for a picture's content, which survives moving the file."""
    if not isinstance(picture, Path):
        image = picture()
        return hashlib.sha256(f"{image.mode}{image.size}".encode() + image.tobytes()).hexdigest()[:32]
    with _opened(picture), picture.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def find_pictures(paths: Iterable[Path]) -> list[Path]:
    """Files as they are, and the pictures anywhere under folders, hidden ones aside."""
    found = []
    for path in paths:
        if not path.exists():
            raise UserError(f"There is no file or folder {path}. Check the path.")
        if not path.is_dir():
            found.append(path)
            continue
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in PICTURE_SUFFIXES
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not inside:
            raise UserError(f"There are no pictures in {path}. Check the path.")
        found += inside
    return found


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = f"it has more than {MAX_PIXELS // 10**6} megapixels; scale it down"
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise BadPicture(path, too_large)
            yield image
    except Image.DecompressionBombError:
        raise BadPicture(path, too_large) from None
    except UnidentifiedImageError:
        reason = f"it is none of {', '.join(_FORMATS)}" if path.stat().st_size else "the file is empty"
        raise BadPicture(path, reason) from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise BadPicture(path, getattr(error, "strerror", None) or f"it is damaged ({error})") from error


def _as_seen(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's own conversion clips these at 255
        values = np.nan_to_num(np.asarray(image, np.float32))
        peak = float(values.max())
        white = (
            65535 if image.mode.startswith("I;16") else next((w for w in (1, 255, 65535) if peak <= w), peak)
        )
        return Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8)).convert("RGB")
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        try:
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            warnings.warn("Ignoring a picture's damaged colour profile.", stacklevel=2)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
