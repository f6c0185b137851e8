"""Cutting a text into rows and cells, whatever its separator and quoting."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from attncli.api import PICTURE_SUFFIXES

SEPARATORS = ",\t;|"
_ENDING = "(?:" + "|".join(map(re.escape, PICTURE_SUFFIXES)) + ")"
_NAME = re.compile(rf"{_ENDING}(?:#\w+)*\s*$", re.IGNORECASE)
_NAME_THEN_SEPARATOR = re.compile(rf'{_ENDING}(?:#\w+)*"? *([{SEPARATORS}])', re.IGNORECASE)
_SEPARATOR_THEN_NAME = re.compile(rf'([{SEPARATORS}])[^{SEPARATORS}]*{_ENDING}"?\s*$', re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]


def names_picture(cell: str) -> bool:
    return bool(_NAME.search(cell))


def find_separator(text: str) -> str | None:
    """The one that most often stands beside a picture's name; captions are full of the others."""
    lines = text[:100_000].splitlines()[:200]
    beside = [
        m[1]
        for line in lines
        if (m := _NAME_THEN_SEPARATOR.search(line) or _SEPARATOR_THEN_NAME.search(line))
    ]
    return max(SEPARATORS, key=beside.count) if beside else None


def read_rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that hold anything. A stray quotation mark spoils no line but its own."""
    lines = io.StringIO(text.replace("\0", "")).readlines()
    start = 0
    while start < len(lines):
        reader = csv.reader((lines[i] for i in range(start, len(lines))), delimiter=separator, strict=True,
                            skipinitialspace=True)  # fmt: skip
        try:
            cells = next(reader)
            taken = reader.line_num
            if any(_NAME_THEN_SEPARATOR.search(line) for line in lines[start + 1 : start + taken]):
                raise csv.Error("the quotation runs into another row")
        except csv.Error:
            cells, taken = [cell.strip().strip('"') for cell in lines[start].split(separator)], 1
        if any(cell.strip() for cell in cells):
            yield Row(start + 1, cells)
        start += taken
