"""Which of a table's columns holds the picture, the caption and the split."""

import re
from collections.abc import Sequence
from pathlib import Path

from attncli.api import UserError

PICTURE = ("filename", "image", "imagename", "imagepath", "imagefile", "filepath", "file", "path", "img",
           "photo", "picture", "imageid")  # fmt: skip
CAPTION = re.compile(r"(caption|text|comment|sentence|description|raw|alt|alttext|prompt)s?(\d*|[a-z]{2})")


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def named(file: Path, names: Sequence[str], wanted: str) -> list[int]:
    """The columns that an option lists, by name or by number from 1."""
    columns = []
    for part in wanted.split(","):
        if plain(part) in map(plain, names):
            columns.append([*map(plain, names)].index(plain(part)))
        elif part.strip().isdecimal() and 1 <= int(part) <= len(names):
            columns.append(int(part) - 1)
        else:
            raise UserError(f"{file} has no column '{part}'. Its columns are: {', '.join(names)}.")
    return columns


def caption_columns(file: Path, names: Sequence[str], texts: Sequence[int], wanted: str | None) -> list[int]:
    """Of the columns that hold text: the one with a caption's name, or the only one."""
    if wanted:
        return named(file, names, wanted)
    likely = [i for i in texts if CAPTION.fullmatch(plain(names[i]))] or list(texts)
    if not likely:
        raise UserError(f"{file} has no column of captions. Name one with -o dataset.caption=COLUMN.")
    if len(likely) > 1:
        choices = [names[i].strip() for i in likely]
        raise UserError(
            f"{file} has several columns that could be the caption: {', '.join(choices)}. Choose with "
            f"-o dataset.caption='{choices[0]}', or take all with -o dataset.caption='{','.join(choices)}'."
        )
    return likely
