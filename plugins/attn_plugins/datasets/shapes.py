import random
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from PIL import Image, ImageDraw

from attncli.api import Dataset, Example, Region, Source

_SIZE = 224
_COLOURS = {"red": "#dc2828", "green": "#28aa3c", "blue": "#2850dc", "yellow": "#f0d21e", "purple": "#9632be"}
_KINDS = ("circle", "square", "triangle", "cross")
_ALONE = ("a {0}", "there is a {0}", "a picture of a {0}")
_PAIR = ("a {0} and a {1}", "a {0} to the left of a {1}", "there is a {0} and a {1}")


class Shape(NamedTuple):
    colour: str
    kind: str
    x: int
    y: int
    radius: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.x - self.radius, self.y - self.radius, self.x + self.radius, self.y + self.radius


class Shapes(Dataset):
    """Generated scenes of one or two coloured shapes, named from left to right. Nothing is downloaded.

    train: scenes to train on.
    val: scenes to validate on.
    test: scenes to test on.
    seed: of the scenes.
    """

    def __init__(self, *, train: int = 700, val: int = 100, test: int = 200, seed: int = 0):
        self.sizes: dict[Any, int] = {"train": train, "val": val, "test": test}
        self.seed = seed

    def read(self, source: Source) -> Iterator[Example]:
        for split, size in self.sizes.items():
            for index in range(size):
                dice = random.Random(f"{self.seed} {split} {index}")
                shapes = _scene(dice)
                names = [f"{shape.colour} {shape.kind}" for shape in shapes]
                captions = [form.format(*names) for form in (_ALONE, _PAIR)[len(shapes) - 1]]
                boxes: Any = [tuple(edge / _SIZE for edge in shape.box) for shape in shapes]
                regions = [
                    Region(w, box) for name, box in zip(names, boxes, strict=True) for w in name.split()
                ]
                picture = partial(_draw, shapes, dice.randint(215, 255))
                yield Example(f"{split}-{index}", picture, captions, split, regions)


def _scene(dice: random.Random) -> list[Shape]:
    colours = dice.sample(list(_COLOURS), dice.choice([1, 2, 2]))
    column = _SIZE // len(colours)
    shapes = []
    for index, colour in enumerate(colours):
        radius = dice.randint(26, 40)
        x = index * column + dice.randint(radius + 4, column - radius - 4)
        shapes.append(
            Shape(colour, dice.choice(_KINDS), x, dice.randint(radius + 4, _SIZE - radius - 4), radius)
        )
    return shapes


def _draw(shapes: list[Shape], grey: int) -> Image.Image:
    image = Image.new("RGB", (_SIZE, _SIZE), (grey,) * 3)
    pen = ImageDraw.Draw(image)
    for shape in shapes:
        (left, top, right, bottom), fill, arm = shape.box, _COLOURS[shape.colour], shape.radius // 3
        if shape.kind == "circle":
            pen.ellipse(shape.box, fill)
        elif shape.kind == "square":
            pen.rectangle(shape.box, fill)
        elif shape.kind == "triangle":
            pen.polygon([(shape.x, top), (right, bottom), (left, bottom)], fill)
        else:
            pen.rectangle((left, shape.y - arm, right, shape.y + arm), fill)
            pen.rectangle((shape.x - arm, top, shape.x + arm, bottom), fill)
    return image
