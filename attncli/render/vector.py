"""A sheet as PDF or SVG, in which text is text."""

import io
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from attncli.base.terminal import printable
from attncli.render.sheet import Sheet

_PIXELS_AN_INCH = 200
_REAL_TEXT: dict[Any, Any] = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "text.usetex": False,
    "text.parse_math": False,
}


def vector(sheet: Sheet, form: str, creator: str) -> bytes:
    with matplotlib.rc_context(_REAL_TEXT):
        figure = Figure((sheet.width / _PIXELS_AN_INCH, sheet.height / _PIXELS_AN_INCH), facecolor="white")
        axes = figure.add_axes((0, 0, 1, 1))
        for image, (left, top) in sheet.tiles:
            extent = left, left + image.width, top + image.height, top
            axes.imshow(image, extent=extent, interpolation="none")
        for text, (x, y), font, colour in sheet.labels:
            points = font.size * 72 / _PIXELS_AN_INCH
            face = FontProperties(
                family=[str(font.getname()[0]), "sans-serif"], size=points, fname=str(font.path)
            )
            axes.text(
                x, y, printable(text), color=colour, fontproperties=face, ha="center", va="center_baseline"
            )
        axes.set(xlim=(0, sheet.width), ylim=(sheet.height, 0))
        axes.set_axis_off()
        figure.savefig(content := io.BytesIO(), format=form, metadata={"Creator": creator})
    return content.getvalue()
