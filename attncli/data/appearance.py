"""A decoded picture as a person sees it: upright, opaque, in 8-bit RGB."""

import io
import warnings

import numpy as np
from PIL import ExifTags, Image, ImageCms

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)  # of fractions, and of 8 to 16 bits


def as_seen(image: Image.Image) -> Image.Image:
    image.load()  # a TIFF turns itself here
    turn = _turn(image)
    seen = _in_rgb(image) if turn is None else _in_rgb(image).transpose(turn)
    for key in ("exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp"):
        seen.info.pop(key, None)  # so that nothing turns it a second time
    return seen


def _turn(image: Image.Image) -> Image.Transpose | None:
    """Pillow's `exif_transpose` also writes all the tags again, and so fails on any mistyped one."""
    try:
        return _TURNS.get(int(image.getexif().get(ExifTags.Base.Orientation, 1)))
    except Exception:  # damaged tags do not spoil the pixels
        return None


def _in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's own conversion clips these at 255
        return Image.fromarray(in_8_bits(np.asarray(image, np.float32))).convert("RGB")
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        try:
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            warnings.warn("Ignoring a picture's damaged colour profile.", stacklevel=2)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def in_8_bits(values: np.ndarray) -> np.ndarray:
    """Files seldom say which value is white: take the usual one that the peak comes near, else the peak."""
    finite = np.isfinite(values)
    black, peak = values.min(initial=0, where=finite), values.max(initial=0, where=finite)
    white = next((usual for usual in _USUAL_WHITES if usual / 4 < peak <= usual), peak)
    shades = (np.nan_to_num(values, nan=black).clip(black, white) - black) / (white - black or 1)
    return (255 * shades).round().astype(np.uint8)
