"""A caption's attention as a still figure or as an animation."""

import math
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw

from attncli.data.text import detokenize
from attncli.render.fonts import font_for
from attncli.render.heat import coloured, overlay, photo_of, word_maps

if TYPE_CHECKING:
    from attncli.captions import Caption

_PANEL, _FRAME, _GAP, _LABEL, _LINE = 320, 520, 16, 62, 38  # pixels
_INK, _GREY = "#111111", "#666666"


def figure(caption: "Caption", maps: np.ndarray) -> Image.Image:
    """The caption, the picture, and a panel for each word's map [h,w]."""
    photo = photo_of(caption, _PANEL)
    panels = [("", "", photo)]
    panels += [
        (word, note, overlay(photo, w, caption.cell_offset)) for word, note, w in word_maps(caption, maps)
    ]
    cell = max(photo.width, 200) + _GAP, photo.height + _LABEL + _GAP
    rows = math.ceil(len(panels) / max(4, math.ceil(math.sqrt(1.8 * len(panels) * cell[1] / cell[0]))))
    columns = math.ceil(len(panels) / rows)
    width = columns * cell[0] + _GAP
    title = _wrap(caption.words, width - 2 * _GAP)
    top = _GAP + _LINE * len(title)

    sheet = Image.new("RGB", (width, top + rows * cell[1] + 44), "white")
    for number, line in enumerate(title):
        _write(sheet, line, width / 2, _GAP + _LINE * (number + 0.5), 28, width - 2 * _GAP)
    for index, (word, note, panel) in enumerate(panels):
        row, column = divmod(index, columns)
        column = columns - 1 - column if _right_to_left(caption.text) else column
        x, y = (_GAP + (2 * column + 1) * cell[0]) // 2, top + row * cell[1] + _GAP
        _write(sheet, word, x, y + 16, 26, cell[0] - _GAP)
        _write(sheet, note, x, y + 46, 16, cell[0] - _GAP, _GREY)
        sheet.paste(panel, (x - panel.width // 2, y + _LABEL))

    scale = coloured(np.tile(np.linspace(0, 1, 180), (12, 1))).convert("RGB")
    sheet.paste(scale, (width // 2 - 90, sheet.height - 28))
    _write(sheet, "less", width / 2 - 114, sheet.height - 23, 16, 100, _GREY)
    _write(sheet, "more attention", width / 2 + 158, sheet.height - 23, 16, 120, _GREY)
    return sheet


def frames(caption: "Caption", maps: np.ndarray) -> list[Image.Image]:
    """The picture alone, then the caption growing word by word under each word's map."""
    photo = photo_of(caption, _FRAME)
    width = max(photo.width, 400)
    blank = Image.new(
        "RGB", (width, photo.height + _LINE * len(_wrap(caption.words, width - _GAP)) + _GAP), "white"
    )
    result = []
    for count, picture in enumerate(
        [photo, *(overlay(photo, weights, caption.cell_offset) for weights in maps)]
    ):
        result.append(frame := blank.copy())
        frame.paste(picture, ((width - photo.width) // 2, 0))
        for number, line in enumerate(_wrap(caption.words[:count], width - _GAP)):
            _write(frame, line, width / 2, photo.height + _GAP / 2 + _LINE * (number + 0.5), 28, width - _GAP)
    return result


def _wrap(words: Sequence[str], width: int) -> list[str]:
    lines: list[list[str]] = [[]]
    for word in words:
        longer = detokenize([*lines[-1], word])
        if lines[-1] and font_for(longer, 28, width).size < 28:
            lines.append([])
        lines[-1].append(word)
    return [detokenize(line) for line in lines]


def _write(
    image: Image.Image, text: str, x: float, y: float, size: int, width: float, colour: str = _INK
) -> None:
    ImageDraw.Draw(image).text((x, y), text, colour, font_for(text, size, width), anchor="mm")


def _right_to_left(text: str) -> bool:
    return next((d for d in map(unicodedata.bidirectional, text) if d in ("L", "R", "AL")), "L") != "L"
