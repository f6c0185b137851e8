"""Captions without pictures: one a line, or a table with a column of captions and perhaps one of ids."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from attncli.base.errors import UserError
from attncli.base.records import Note, Problem, Source
from attncli.data.corpus import Corpus, Item, caption_fault, hash_of

_CAPTION = {"caption", "captions", "text", "sentence", "description"}
_GROUP = {"id", "image_id", "image", "file_name", "filename"}
_TABLES = {".csv", ".tsv"}
_TITLE_LINES = 10  # that may stand above a table's header
_OTHER_FORMATS = {".json", ".jsonl", ".xlsx", ".xls", ".parquet", ".zip"}

_Row = tuple[int, str, str]  # its line, its id and its caption


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def load_texts(files: Sequence[Path]) -> Corpus:
    """An item for the captions of each id, or for each line."""
    texts = Corpus(Source())
    for part, file in enumerate(files):
        groups: dict[str, Item] = {}
        for line, key, caption in _rows(file, _decoded(file, texts.notes), texts.notes):
            origin = f"{file.name}:{line}"
            if fault := caption_fault(caption):
                texts.problems.append(Problem(origin, f"The caption {fault}."))
            else:
                groups.setdefault(
                    key or origin, Item(origin, _no_picture, origin, part=part)
                ).captions.append(caption.strip())
        if not groups:
            raise UserError(f"{file} has no captions. Check --text.")
        texts.items += groups.values()
    for item in texts.items:
        item.digest = hash_of([repr(item.captions)])[:32]
    return texts


def _decoded(file: Path, notes: list[Note]) -> str:
    import chardet

    if not file.is_file():
        raise UserError(f"There is no file {file}. Check --text.")
    raw = file.read_bytes()
    encoding = chardet.detect(raw, max_bytes=len(raw) + 1)["encoding"]
    if not encoding or file.suffix.lower() in _OTHER_FORMATS:
        raise UserError(f"--text takes one caption a line, or a CSV or TSV table, and {file} is neither.")
    text = raw.decode(encoding, "replace").replace("\ufeff", "").replace("\0", "")
    if not encoding.lower().startswith(("utf", "ascii")):
        sample = next((line for line in text.splitlines() if not line.isascii()), "")[:100]
        guess = f'{file.name} is not Unicode; guessed {encoding}, which gives "{sample}"'
        notes.append(Note(f"Encoding: {guess}. If that is wrong, save it as UTF-8.", doubt=True))
    return text


def _rows(file: Path, text: str, notes: list[Note]) -> Iterator[_Row]:
    lines = io.StringIO(text.rstrip(), newline=None).readlines()
    first = next((line.strip() for line in lines if line.strip()), "")
    is_table = file.suffix.lower() in _TABLES or "\t" in first
    if header := _header(lines[: _TITLE_LINES if is_table else 1]):
        yield from _table_rows(file, lines, header, notes)
    elif is_table and first:
        raise UserError(
            f"{file} looks like a table, so its first line must name one column 'caption', and perhaps one "
            "'id'. For one caption a line, use a .txt file without tabs."
        )
    else:
        notes.append(Note(f"{file.name}: one caption a line"))
        yield from ((number, "", line) for number, line in enumerate(lines, 1) if line.strip())


def _header(lines: list[str]) -> _Header | None:
    for number, line in enumerate(lines, 1):
        separator = max(",\t;|", key=line.count)
        names = [name.strip().strip('"').lower() for name in line.split(separator)]
        if sum(name in _CAPTION for name in names) == 1:
            return _Header(number, separator, names)
    return None


def _table_rows(file: Path, lines: list[str], header: _Header, notes: list[Note]) -> Iterator[_Row]:
    caption = next(name for name in header.names if name in _CAPTION)
    group = next((name for name in header.names if name in _GROUP), None)
    notes.append(Note(f"{file.name}: captions in '{caption}'" + (f", grouped by '{group}'" if group else "")))
    at = header.names.index(caption)
    for number, cells in _cells(file, lines, header):
        if (extra := len(cells) - len(header.names)) > 0:  # unquoted separators cut the caption
            cells[at : at + extra + 1] = [header.separator.join(cells[at : at + extra + 1]).rstrip(",;|")]
        row = dict(zip(header.names, cells, strict=False))
        if any(cell.strip() for cell in cells):
            yield number, row.get(group, "").strip() if group else "", row.get(caption, "")


def _cells(file: Path, lines: list[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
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


def _no_picture() -> NoReturn:
    raise UserError("A caption from --text has no picture.")
