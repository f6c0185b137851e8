import gzip
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from attncli.api import Dataset, Example, Region, Source, UserError

NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_CANVAS, _DIGIT, _SCRAP = 112, 28, 8


class MNIST(Dataset):
    """MNIST digits placed at random on a 112×112 canvas, captioned with their names.

    It reads IDX files from --data, and downloads them without it.

    digits: how many on each canvas, up to 4, read from left to right.
    clutter: how many scraps of other digits to scatter.
    seed: of the placing.
    """

    priority = 3

    def __init__(self, *, digits: int = 1, clutter: int = 0, seed: int = 0):
        if not (1 <= digits <= 4 and 0 <= clutter <= 100 and seed >= 0):
            raise ValueError("digits must be from 1 to 4, clutter from 0 to 100, and seed not negative")
        self.digits, self.clutter, self.seed = digits, clutter, seed

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_dir() and bool(_find(path, "train-images"))

    def read(self, source: Source) -> Iterator[Example]:
        folder = source.path or _download()
        images, labels = _idx(folder, "train-images"), _idx(folder, "train-labels")
        cut = len(images) * 11 // 12  # 55,000 of 60,000
        parts: dict[Any, tuple[np.ndarray, np.ndarray]] = {
            "train": (images[:cut], labels[:cut]),
            "val": (images[cut:], labels[cut:]),
            "test": (_idx(folder, "t10k-images"), _idx(folder, "t10k-labels")),
        }
        for number, (split, (images, labels)) in enumerate(parts.items()):
            yield from self._canvases(split, images, labels, np.random.default_rng([self.seed, number]))

    def _canvases(
        self, split: Any, images: np.ndarray, labels: np.ndarray, dice: np.random.Generator
    ) -> Iterator[Example]:
        n, k = len(images), self.digits
        chosen = np.stack([np.arange(n), *(dice.permutation(n) for _ in range(k - 1))], 1)
        lefts = np.sort(dice.integers(_CANVAS - k * _DIGIT + 1, size=(n, k))) + _DIGIT * np.arange(k)
        tops = dice.integers(_CANVAS - _DIGIT + 1, size=(n, k))
        limits = [n, _DIGIT - _SCRAP, _DIGIT - _SCRAP, _CANVAS - _SCRAP, _CANVAS - _SCRAP]
        scraps = dice.integers(limits, size=(n, self.clutter, 5))
        for index, placed in enumerate(np.stack([chosen, lefts, tops], -1).tolist()):
            regions = [
                Region(
                    NAMES[labels[i]],
                    (x / _CANVAS, y / _CANVAS, (x + _DIGIT) / _CANVAS, (y + _DIGIT) / _CANVAS),
                )
                for i, x, y in placed
            ]
            caption = " ".join(region.word for region in regions)
            yield Example(
                f"{split}-{index}", partial(_draw, images, placed, scraps[index]), [caption], split, regions
            )


def _draw(images: np.ndarray, placed: list[list[int]], scraps: np.ndarray) -> Image.Image:
    patches = [(images[i], x, y) for i, x, y in placed]
    patches += [(images[i, v : v + _SCRAP, u : u + _SCRAP], x, y) for i, u, v, x, y in scraps.tolist()]
    canvas = np.zeros((_CANVAS, _CANVAS), np.uint8)
    for pixels, x, y in patches:
        area = canvas[y : y + len(pixels), x : x + len(pixels)]
        np.maximum(area, pixels, out=area)
    return Image.fromarray(canvas)


def _find(folder: Path, name: str) -> Path | None:
    files = (
        file
        for inner in (folder, folder / "raw", folder / "MNIST/raw")
        for file in inner.glob(f"{name}?idx*")
    )
    return next((file for file in files if file.is_file()), None)


def _idx(folder: Path, name: str) -> np.ndarray:
    file = _find(folder, name)
    if file is None:
        raise UserError(
            f"{folder} has no {name} IDX file. Give MNIST's folder as --data, or none to download it."
        )
    try:
        raw = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        shape = np.frombuffer(raw, ">u4", raw[3], 4)
        return np.frombuffer(raw, np.uint8, offset=4 + 4 * raw[3]).reshape(shape)
    except (OSError, EOFError, IndexError, ValueError) as error:
        raise UserError(f"{file} is damaged ({error}). Download it again.") from error


def _download() -> Path:
    from torchvision import datasets

    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "attncli")
    try:
        datasets.MNIST(folder, download=True)
    except (OSError, RuntimeError) as error:
        raise UserError(
            "Cannot download MNIST. Check the connection, or give its IDX files as --data DIR."
        ) from error
    return folder
