"""A text file beside each picture, as the `sidecar` dataset reads them."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from attncli.base.errors import UserError
from attncli.base.files import write_atomically
from attncli.base.records import PICTURE_SUFFIXES
from attncli.base.terminal import printable
from attncli.data.pictures import ARRAYS
from attncli.render.listing import Listed


class Sidecars:
    def __init__(self, ending: str, overwrite: bool) -> None:
        self._ending, self._overwrite = "." + ending.removeprefix("."), overwrite
        if not re.fullmatch(r"(\.[\w-]+)+", self._ending):
            raise UserError(f"--ending must be a file's ending, such as .caption, not '{ending}'.")
        if self._ending.lower().endswith((*PICTURE_SUFFIXES, ARRAYS)):
            raise UserError(f"--ending {ending} is a picture's. Choose another, such as .caption.")
        self._files: dict[Path, Path] = {}

    def left_of(self, pictures: Sequence[Path]) -> list[Path]:
        """dog.jpg's file is dog.txt; or dog.jpg.txt if that exists, or if there is a dog.png too."""
        stems_in, left = cache(_stems_in), []
        for picture in dict.fromkeys(pictures):
            if not picture.is_file():  # loading it says what is wrong
                left.append(picture)
                continue
            file = Path(f"{picture}{self._ending}")
            if not os.path.lexists(file) and stems_in(picture.parent)[picture.stem.lower()] < 2:
                file = picture.with_name(picture.stem + self._ending)
            if file != picture and (self._overwrite or not os.path.lexists(file)):
                self._files[picture] = file
                left.append(picture)
        return left

    def write(self, rows: Iterable[Listed]) -> None:
        for row in rows:
            captions = "".join(printable(text) + "\n" for text, _ in row.ranked)
            write_atomically(self._files[Path(row.image)], captions)


def _stems_in(folder: Path) -> Counter[str]:
    parts = (os.path.splitext(name.lower()) for name in os.listdir(folder))
    return Counter(stem for stem, suffix in parts if suffix in PICTURE_SUFFIXES)
