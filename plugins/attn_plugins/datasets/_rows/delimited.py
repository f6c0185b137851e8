"""Rows from CSV and its like, whatever the separator and the quoting."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from attn_plugins.datasets._names import PICTURE_ENDING, is_header
from attn_plugins.datasets._rows.sheet import Cell, Row, Sheet, from_grid, trimmed
from attn_plugins.datasets._splits import split_named
from attn_plugins.datasets._text import Encoding

SEPARATORS = ",\t;|"
_NAME_THEN_SEPARATOR = re.compile(rf"""{PICTURE_ENDING}"? *([{SEPARATORS}])""", re.IGNORECASE)
_SEPARATOR_THEN_NAME = re.compile(rf'([{SEPARATORS}])[^{SEPARATORS}]*{PICTURE_ENDING}"?\s*$', re.IGNORECASE)
# As a person types it: "dog.jpg: A dog", "dog.jpg - A dog" or "dog.jpg A dog".
_TYPED_GAP = rf"\s*:|\s*(?:[-–—=]|[-=]>)\s| +(?![\s{SEPARATORS}])|\s*$"
_TYPED = re.compile(rf'\s*"?([^{SEPARATORS}"]+?{PICTURE_ENDING})"?(?:{_TYPED_GAP})(.*)', re.IGNORECASE)
_QUOTED = r' *"(?:[^"]|"")*" *'


def read(file: Path, text: str, encoding: Encoding) -> Sheet:
    separator = _find_separator(text)
    if separator is None:
        return from_grid(file, list(_typed_rows(file, text)), encoding=encoding)
    return from_grid(file, list(_rows(file, text, separator)), separator=separator, encoding=encoding)


def mended(row: Row, width: int, at: int, separator: str) -> Sequence[Cell] | None:
    """A row that is too long, with its caption in column `at` whole again. None if that is not plain."""
    cells = [*row.cells[:width], *trimmed(row.cells[width:])]
    end = at + len(cells) - width + 1
    before, pieces, after = cells[:at], cells[at:end], cells[end:]
    # What the caption looked like before quotes and spaces were taken off its pieces.
    first = sum(cell.count(separator) + 1 for cell in before)
    count = sum(cell.count(separator) + 1 for cell in pieces)
    written = separator.join(row.written.split(separator)[first : first + count]).strip()
    if re.fullmatch(rf"{_QUOTED}(?:[{separator}]{_QUOTED})+", written):
        return [*before, pieces, *after]
    unspaced = [piece for piece in written.split(separator)[1:] if not piece.startswith(" ")]
    starts_anew = any(piece[:1].isupper() or split_named(piece) for piece in unspaced)
    if separator == "\t" or starts_anew or re.match(rf"{_QUOTED}[{separator}]", written):
        return None
    return [*before, _unquoted(written), *after]


def _find_separator(text: str) -> str | None:
    """The header's, or the one that most often stands beside a picture's name. None for typed lines."""
    lines = [line for line in text[:100_000].split("\n")[:200] if line.strip()]
    for line in lines[:10]:
        for separator in SEPARATORS:
            if separator in line and is_header(line.split(separator)) and not _TYPED.match(line):
                return separator
    beside = [
        match[1]
        for line in lines
        if (match := _NAME_THEN_SEPARATOR.search(line) or _SEPARATOR_THEN_NAME.search(line[-300:]))
    ]
    if sum(bool(_TYPED.match(line)) for line in lines) > max(len(beside), len(lines) // 3):
        return None
    return max(SEPARATORS, key=beside.count if beside else text[:1000].count)


def _typed_rows(file: Path, text: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            match = _TYPED.match(line)
            yield Row(f"{file.name}:{number}", [match[1], _unquoted(match[2])] if match else [])


def _rows(file: Path, text: str, separator: str) -> Iterator[Row]:
    """The rows that hold anything."""
    lines, name = io.StringIO(text).readlines(), file.name
    start = 0
    while start < len(lines):
        cells, taken = _row_at(lines, start, separator)
        if any(map(str.strip, cells)):
            yield Row(f"{name}:{start + 1}", cells, "".join(lines[start : start + taken]))
        start += taken


def _row_at(lines: list[str], start: int, separator: str) -> tuple[list[str], int]:
    """A row's cells and its number of lines. A stray quotation mark spoils no line but its own."""
    rest = (lines[index] for index in range(start, len(lines)))
    reader = csv.reader(rest, delimiter=separator, strict=True, skipinitialspace=True)
    try:
        cells = next(reader)
        if any(map(_NAME_THEN_SEPARATOR.search, lines[start + 1 : start + reader.line_num])):
            raise csv.Error("the quotation runs into another row")
    except csv.Error:
        cell = rf"(?:^|[{separator}])({_QUOTED}(?=[{separator}]|$)|[^{separator}]*)"
        return [_unquoted(written) for written in re.findall(cell, lines[start].rstrip("\n"))], 1
    return cells, reader.line_num


def _unquoted(written: str) -> str:
    """Without the quotation marks around it, or a stray one before it. Those of its own text stay."""
    text = written.strip()
    if re.fullmatch(_QUOTED, text):
        return text[1:-1].replace('""', '"')
    if re.fullmatch(r'"[^"]*[\s\\]"\S.*"', text):  # inner marks that were not doubled
        return text[1:-1].replace('\\"', '"')
    return text.removeprefix('"') if text.count('"') % 2 else text
