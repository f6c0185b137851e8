"""A font that has the letters of a text, whatever its script."""

from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font
from PIL import ImageFont

from attncli.base import terminal

_DEFAULT = str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))


def font_for(text: str, size: int, width: float) -> ImageFont.FreeTypeFont:
    """At `size`, or as much smaller as it takes to fit `width` pixels."""
    file = _file_for(frozenset(text) - set(" \u200c\u200d"))
    length = _font(file, size).getlength(text)
    return _font(file, size if length <= width else max(6, int(size * width / length)))


_font = cache(ImageFont.truetype)


@cache
def _file_for(letters: frozenset[str]) -> str:
    if _covers(_DEFAULT, letters):
        return _DEFAULT
    if file := next((file for file in _system_fonts() if _covers(file, letters)), None):
        return file
    terminal.warn(
        f"No installed font has '{''.join(sorted(letters))}'. Install the Noto fonts, or use --out FILE.html."
    )
    return _DEFAULT


def _covers(file: str, letters: frozenset[str]) -> bool:
    try:
        face = FT2Font(file)
    except (OSError, RuntimeError):
        return False
    return face.scalable and all(face.get_char_index(ord(letter)) for letter in letters)


@cache
def _system_fonts() -> list[str]:
    """Regular sans-serif faces first."""
    from matplotlib.font_manager import findSystemFonts

    return sorted(findSystemFonts(), key=lambda file: ("Sans" not in file, "Regular" not in file, file))
