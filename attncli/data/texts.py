"""Captions without pictures: one a line, or a table with a column of captions and perhaps one of ids."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from attncli.base.errors import UserError
from attncli.base.records import Note, Problem, Source
from attncli.data.corpus import Corpus, Item, caption_fault, hash_of

_CAPTION = {"caption", "captions", "text", "sentence", "description"}
_GROUP = {"id", "image_id", "image", "file_name", "filename"}
_TABLES = {".csv", ".tsv"}
_OTHER_FORMATS = {".json", ".jsonl", ".xlsx", ".xls", ".parquet", ".zip"}

_Row = tuple[int, str, str]  # its line, its id and its caption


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
    text = raw.decode(encoding, "replace").replace("\ufeff", "")
    if not encoding.lower().startswith(("utf", "ascii")):
        sample = next((line for line in text.splitlines() if not line.isascii()), "")[:100]
        guess = f'{file.name} is not Unicode; guessed {encoding}, which gives "{sample}"'
        notes.append(Note(f"Encoding: {guess}. If that is wrong, save it as UTF-8.", doubt=True))
    return text


def _rows(file: Path, text: str, notes: list[Note]) -> Iterator[_Row]:
    lines = io.StringIO(text, newline=None).readlines()
    start = next((index for index, line in enumerate(lines) if line.strip()), 0)
    header = "".join(lines[start : start + 1])
    separator = max("\t,;|", key=header.count)
    names = [name.strip().strip('"').lower() for name in header.split(separator)]
    captions = [name for name in names if name in _CAPTION]
    if len(captions) == 1:
        group = next((name for name in names if name in _GROUP), None)
        grouping = f", grouped by '{group}'" if group else ""
        notes.append(Note(f"{file.name}: captions in '{captions[0]}'{grouping}"))
        yield from _table_rows(lines[start + 1 :], start + 1, separator, names, captions[0], group)
    elif file.suffix.lower() in _TABLES or "\t" in header.strip():
        raise UserError(
            f"{file} looks like a table, so its first line must name one column 'caption', and perhaps one "
            "'id'. For one caption a line, use a .txt file without tabs."
        )
    else:
        notes.append(Note(f"{file.name}: one caption a line"))
        yield from ((number, "", line) for number, line in enumerate(lines, 1) if line.strip())


def _table_rows(
    lines: list[str], skipped: int, separator: str, names: list[str], caption: str, group: str | None
) -> Iterator[_Row]:
    """Line by line, so that a stray quotation mark spoils no other row."""
    at = names.index(caption)
    for number, line in enumerate(lines, skipped + 1):
        try:
            cells = next(csv.reader([line], delimiter=separator, strict=True))
        except csv.Error:
            cells = line.rstrip("\n").split(separator)
        if (extra := len(cells) - len(names)) > 0:  # unquoted separators cut the caption
            cells[at : at + extra + 1] = [separator.join(cells[at : at + extra + 1]).rstrip(separator)]
        row = dict(zip(names, cells, strict=False))
        if any(cell.strip() for cell in cells):
            yield number, row.get(group, "").strip() if group else "", row.get(caption, "")


def _no_picture() -> NoReturn:
    raise UserError("A caption from --text has no picture.")
