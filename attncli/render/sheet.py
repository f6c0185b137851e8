"""Pictures and lines of text at their places, in pixels, and painting them as one picture."""

from dataclasses import dataclass, field
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from attncli.render.fonts import font_for

INK, GREY = "#111111", "#666666"


class Label(NamedTuple):
    text: str
    centre: tuple[float, float]
    font: ImageFont.FreeTypeFont
    colour: str


class Tile(NamedTuple):
    image: Image.Image
    corner: tuple[int, int]  # left, top


@dataclass
class Sheet:
    width: int
    height: int
    labels: list[Label] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)

    def write(self, text: str, x: float, y: float, size: int, room: float, colour: str = INK) -> None:
        """Centred on x and y, and smaller than `size` if it is wider than `room`."""
        self.labels.append(Label(text, (x, y), font_for(text, size, room), colour))

    def paste(self, image: Image.Image, x: int, top: int) -> None:
        """Centred on x."""
        self.tiles.append(Tile(image, (x - image.width // 2, top)))

    def painted(self) -> Image.Image:
        image = Image.new("RGB", (self.width, self.height), "white")
        for tile in self.tiles:
            image.paste(tile.image, tile.corner)
        pen = ImageDraw.Draw(image)
        for label in self.labels:
            pen.text(label.centre, label.text, label.colour, label.font, anchor="mm")
        return image
