"""Text files, and the rows of a CSV or TSV table under its header."""

import csv
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from attncli.base.errors import UserError
from attncli.base.records import Note

TITLE_LINES = 10  # that may stand above a table's header


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def decoded(file: Path, notes: list[Note]) -> str | None:
    """None unless the file is text."""
    import chardet

    raw = file.read_bytes()
    encoding = chardet.detect(raw, max_bytes=len(raw) + 1)["encoding"]
    if not encoding:
        return None
    text = raw.decode(encoding, "replace").replace("\ufeff", "").replace("\0", "")
    if not encoding.lower().startswith(("utf", "ascii")):
        sample = next((line for line in text.splitlines() if not line.isascii()), "")[:100]
        guess = f'{file.name} is not Unicode; guessed {encoding}, which gives "{sample}"'
        notes.append(Note(f"Encoding: {guess}. If that is wrong, save it as UTF-8.", doubt=True))
    return text


def lines_of(text: str) -> list[str]:
    return io.StringIO(text.rstrip(), newline=None).readlines()


def find_header(lines: list[str], fits: Callable[[list[str]], bool]) -> Header | None:
    """The first line whose names, in lower case, fit."""
    for number, line in enumerate(lines, 1):
        separator = max(",\t;|", key=line.count)
        names = [name.strip().strip('"').lower() for name in line.split(separator)]
        if fits(names):
            return Header(number, separator, names)
    return None


def named_rows(
    file: Path, lines: list[str], header: Header, caption: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that holds anything, with its line's number. The column `caption` may hold separators."""
    at = header.names.index(caption)
    for number, cells in _cells(file, lines, header):
        while len(cells) > len(header.names) and not cells[-1].strip():
            cells.pop()
        if (extra := len(cells) - len(header.names)) > 0:  # unquoted separators cut the caption
            cells[at : at + extra + 1] = [header.separator.join(cells[at : at + extra + 1]).rstrip(",;|")]
        if any(cell.strip() for cell in cells):
            yield number, dict(zip(header.names, cells, strict=False))


def _cells(file: Path, lines: list[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line's number. A TSV file has one row a line, and need not escape quotation marks."""
    if header.separator == "\t":
        for number, line in enumerate(lines[header.line :], header.line + 1):
            try:
                yield number, next(csv.reader([line], delimiter="\t", strict=True))
            except csv.Error:
                yield number, line.split("\t")
        return
    reader = csv.reader(lines[header.line :], delimiter=header.separator, strict=True)
    try:
        for cells in reader:
            yield header.line + reader.line_num, cells
    except csv.Error as error:
        place = f"{file}:{header.line + reader.line_num}"
        raise UserError(
            f"{place}: a quotation mark here or above is not closed properly ({error})."
        ) from None
