"""The layout of a scene as a still figure, and as an animation."""

import math
import unicodedata
from collections.abc import Sequence

import numpy as np
from PIL import Image

from attncli.render.fonts import font_for
from attncli.render.heat import coloured, overlay
from attncli.render.scene import LARGEST_SIDE, Scene
from attncli.render.sheet import GREY, Sheet

_PANEL, _GAP, _LABEL, _LINE, _LEGEND = 320, 16, 62, 38, 76  # pixels
_TITLE_SIZE = 28
_ASPECT = 1.8  # of a figure with many panels


def figure(scene: Scene) -> Sheet:
    """The caption, the picture, and a panel for each word."""
    photo = scene.photo_at(_PANEL)
    overlays = [overlay(photo, weights, scene.cell_offset) for weights in scene.maps]
    panels = [("", "", photo), *zip(scene.sentence.words, scene.notes(), overlays, strict=True)]
    step_x, step_y = max(photo.width, 200) + _GAP, photo.height + _LABEL + _GAP
    most_columns = max(4, math.ceil(math.sqrt(_ASPECT * len(panels) * step_y / step_x)))
    rows = math.ceil(len(panels) / most_columns)
    columns = math.ceil(len(panels) / rows)
    width = columns * step_x + _GAP
    title = _wrap(scene.phrases(), width - 2 * _GAP)
    top = _GAP + _LINE * len(title)

    sheet = Sheet(width, top + rows * step_y + _LEGEND)
    _write_lines(sheet, title, _GAP)
    for index, (word, note, panel) in enumerate(panels):
        row, column = divmod(index, columns)
        if _right_to_left(scene.sentence.text):
            column = columns - 1 - column
        x, y = (_GAP + step_x) // 2 + column * step_x, top + _GAP + row * step_y
        sheet.write(word, x, y + 16, 26, step_x - _GAP)
        sheet.write(note, x, y + 46, 16, step_x - _GAP, GREY)
        sheet.paste(panel, x, y + _LABEL)
    _add_legend(sheet, scene.kind)
    return sheet


def frames(scene: Scene) -> list[Image.Image]:
    """The picture alone, then the caption growing word by word under each word's map."""
    photo, phrases = scene.photo_at(LARGEST_SIDE), scene.phrases()
    width = max(photo.width, 400)
    height = photo.height + _LINE * len(_wrap(phrases, width - 2 * _GAP)) + _LINE
    overlays = [overlay(photo, weights, scene.cell_offset) for weights in scene.maps]
    result = []
    for said, picture in enumerate([photo, *overlays]):
        sheet = Sheet(width, height)
        sheet.paste(picture, width // 2, 0)
        _write_lines(sheet, _wrap(phrases[:said], width - 2 * _GAP), photo.height + _GAP // 2)
        sheet.write(scene.kind, width / 2, height - _GAP, 14, width, GREY)
        result.append(sheet.painted())
    return result


def _add_legend(sheet: Sheet, kind: str) -> None:
    middle, y = sheet.width // 2, sheet.height - 23
    sheet.write(kind, middle, y - 26, 18, sheet.width - 2 * _GAP, GREY)
    sheet.paste(coloured(np.tile(np.linspace(0, 1, 180), (12, 1))).convert("RGB"), middle, y - 5)
    sheet.write("less", middle - 114, y, 16, 100, GREY)
    sheet.write("more", middle + 118, y, 16, 100, GREY)


def _wrap(phrases: Sequence[str], room: int) -> list[str]:
    lines = [""]
    for phrase in phrases:
        if lines[-1] and font_for((lines[-1] + phrase).strip(), _TITLE_SIZE, room).size < _TITLE_SIZE:
            lines.append("")
        lines[-1] += phrase
    return [line.strip() for line in lines]


def _write_lines(sheet: Sheet, lines: Sequence[str], top: int) -> None:
    for number, line in enumerate(lines):
        sheet.write(line, sheet.width / 2, top + _LINE * (number + 0.5), _TITLE_SIZE, sheet.width - 2 * _GAP)


def _right_to_left(text: str) -> bool:
    directions = [each for each in map(unicodedata.bidirectional, text) if each in ("L", "R", "AL")]
    return bool(directions) and directions[0] != "L"
