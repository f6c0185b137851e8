"""Captions without pictures: one a line, or a table with a column of captions and perhaps one of ids."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from attncli.base.errors import UserError
from attncli.base.records import Note, Problem, Source
from attncli.data.corpus import Corpus, Item, caption_fault, hash_of
from attncli.data.tables import TITLE_LINES, Header, decoded, find_header, lines_of, named_rows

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
                groups.setdefault(key or origin, Item(origin, no_picture, origin, part=part)).captions.append(
                    caption.strip()
                )
        if not groups:
            raise UserError(f"{file} has no captions. Check --text.")
        texts.items += groups.values()
    for item in texts.items:
        item.digest = hash_of([repr(item.captions)])[:32]
    return texts


def _decoded(file: Path, notes: list[Note]) -> str:
    if not file.is_file():
        raise UserError(f"There is no file {file}. Check --text.")
    text = decoded(file, notes)
    if text is None or file.suffix.lower() in _OTHER_FORMATS:
        raise UserError(f"--text takes one caption a line, or a CSV or TSV table, and {file} is neither.")
    return text


def _rows(file: Path, text: str, notes: list[Note]) -> Iterator[_Row]:
    lines = lines_of(text)
    first = next((line.strip() for line in lines if line.strip()), "")
    is_table = file.suffix.lower() in _TABLES or "\t" in first
    if header := find_header(lines[: TITLE_LINES if is_table else 1], _names_one_caption):
        yield from _table_rows(file, lines, header, notes)
    elif is_table and first:
        raise UserError(
            f"{file} looks like a table, so its first line must name one column 'caption', and perhaps one "
            "'id'. For one caption a line, use a .txt file without tabs."
        )
    else:
        notes.append(Note(f"{file.name}: one caption a line"))
        yield from ((number, "", line) for number, line in enumerate(lines, 1) if line.strip())


def _names_one_caption(names: list[str]) -> bool:
    return sum(name in _CAPTION for name in names) == 1


def _table_rows(file: Path, lines: list[str], header: Header, notes: list[Note]) -> Iterator[_Row]:
    caption = next(name for name in header.names if name in _CAPTION)
    group = next((name for name in header.names if name in _GROUP), None)
    notes.append(Note(f"{file.name}: captions in '{caption}'" + (f", grouped by '{group}'" if group else "")))
    for number, row in named_rows(file, lines, header, caption):
        yield number, row.get(group, "").strip() if group else "", row.get(caption, "")


def no_picture() -> NoReturn:
    raise UserError("A caption from --text has no picture.")
