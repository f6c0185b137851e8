from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from attncli.api import Dataset, Example, Source, UserError

NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class MatDigits(Dataset):
    """Digits in a .mat file, or a folder of them: X_train [n,112,112], one-hot Y_train, X_test, Y_test."""

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.suffix == ".mat" or any(path.glob("*.mat"))

    def read(self, source: Source) -> Iterator[Example]:
        from scipy.io import loadmat

        files = [source.path, *sorted(source.path.glob("*.mat"))] if source.path else []
        arrays = {name: array for file in files if file.is_file() for name, array in loadmat(file).items()}
        if not {"X_train", "Y_train"} <= arrays.keys():
            raise UserError("Give --data a .mat file with X_train and Y_train.")
        for split in ("train", "test"):  # the core takes validation from the training split
            images, labels = arrays.get(f"X_{split}", []), arrays.get(f"Y_{split}", [])
            scale = 255 if np.max(images, initial=0) <= 1 else 1
            for index, (image, label) in enumerate(zip(images, labels, strict=True)):
                yield Example(f"{split}-{index}", partial(draw, image, scale), [NAMES[label.argmax()]], split)


def draw(image: np.ndarray, scale: int) -> Image.Image:
    return Image.fromarray((image * scale).clip(0, 255).astype(np.uint8))
