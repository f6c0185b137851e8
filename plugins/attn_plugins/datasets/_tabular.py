"""From sheets to examples, for every format that has columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from attn_plugins.datasets import _columns
from attn_plugins.datasets._captions import MISSING, captions_in, without_missing
from attn_plugins.datasets._columns import Column
from attn_plugins.datasets._names import FOLDER, plain
from attn_plugins.datasets._pictures import Entry, locate
from attn_plugins.datasets._rows.delimited import mended
from attn_plugins.datasets._rows.sheet import Cell, Embedded, Row, Sheet, trimmed
from attn_plugins.datasets._splits import split_by_folders
from attncli.api import Example, Note, Problem, Source, UserError

_CAPTION_NUMBER = re.compile(r"(#\w+)*#\d+\s*$")
_NUMBER_THEN_CAPTION = re.compile(r"\s*(\d+)\s+(\S.*)")
_KEEP_ADVICE = " If it is one, set -o dataset.missing=''."


@dataclass(frozen=True)
class Choices:
    """The user's options. A column is given by name or by number."""

    caption: str | None = None
    image: str | None = None
    split: str | None = None
    group: str | None = None
    missing: str | None = None


@dataclass(frozen=True)
class Layout:
    image: Column
    captions: list[Column]
    split: Column | None
    group: Column | None
    folder: Column | None
    has_other_sentences: bool

    def notes(self) -> Iterator[Note]:
        captions = ", ".join(f"'{column}'" for column in self.captions)
        group = f", groups in '{self.group}'" if self.group else ""
        yield Note(f"Columns: pictures in '{self.image}', captions in {captions}{group}")
        if self.split and self.split.texts:
            yield Note(f"Split: from the column '{self.split}'")


def read_examples(
    sheets: Iterable[tuple[Sheet, Source, str | None]], choices: Choices, split_note: Note
) -> Iterator[Example | Problem | Note]:
    """Each sheet comes with where its pictures are and with its split, whose origin `split_note` tells."""
    missing = MISSING | {"None"} if choices.missing is None else set(filter(None, choices.missing.split(",")))
    records: list[Example | Problem] = []
    notes: list[Note] = []
    for sheet, source, split in sheets:
        layout = _layout(sheet, choices)
        entries = [*sheet.problems, *_entries(sheet, layout, split)]
        found = without_missing(locate(entries, source, sheet.file), missing, _KEEP_ADVICE)
        notes += [*layout.notes(), *sheet.encoding.notes(sheet.file.name, found)]
        if split and not (layout.split and layout.split.texts):
            notes.append(split_note)
        records += found
    yield from dict.fromkeys(notes)
    yield from split_by_folders(records)


def _layout(sheet: Sheet, choices: Choices) -> Layout:
    file, columns = sheet.file, _columns.columns_of(sheet)
    if not sheet.rows:
        raise UserError(f"{file} has no rows of pictures and captions.")
    captions = _columns.named(file, columns, choices.caption) if choices.caption else []
    group = _chosen(file, columns, choices.group)
    free = [column for column in columns if column not in captions]
    image = _chosen(file, columns, choices.image) or _columns.picture_column(file, free)
    free = [column for column in free if column is not image]
    split = _chosen(file, columns, choices.split) or _columns.split_column(file, free)
    folder = next((column for column in free if FOLDER.fullmatch(plain(column.name))), None)
    free = [column for column in free if column not in (split, group, folder)]
    captions = captions or [_columns.caption_column(file, free)]
    has_other_sentences = any(column.holds_sentences for column in free if column not in captions)
    return Layout(image, captions, split, group, folder, has_other_sentences)


def _chosen(file: Path, columns: Sequence[Column], wanted: str | None) -> Column | None:
    found = _columns.named(file, columns, wanted) if wanted else []
    if len(found) > 1:
        raise UserError(f"'{wanted}' names several columns. Only -o dataset.caption takes more than one.")
    return found[0] if found else None


def _entries(sheet: Sheet, layout: Layout, split: str | None) -> Iterator[Entry | Problem]:
    picture_header = layout.image.name.lower()
    for row in sheet.rows:
        cells = row.cells if len(row.cells) == len(sheet.names) else _fitted(row, sheet, layout)
        if cells is None:
            yield Problem(row.origin, "The row has more cells than the table has columns. Quote its caption.")
            continue
        picture = cells[layout.image.index]
        name, file = picture.unpack() if isinstance(picture, Embedded) else (_text(picture), None)
        if name.lower() == picture_header and _repeats_header(cells, sheet):
            continue  # as where files were joined
        if not name:
            yield Problem(row.origin, "The row does not name one picture.")
            continue
        yield Entry(
            _CAPTION_NUMBER.sub("", name) if "#" in name else name,
            [caption for column in layout.captions for caption in _captions(cells[column.index])],
            row.origin,
            _label(cells, layout.split) or split,
            _label(cells, layout.group),
            file,
            _label(cells, layout.folder),
        )


def _fitted(row: Row, sheet: Sheet, layout: Layout) -> Sequence[Cell] | None:
    """A row at the sheet's width, if unquoted separators cut its caption or cells are missing."""
    width, at = len(sheet.names), layout.captions[0].index
    cells = [*row.cells[:width], *trimmed(row.cells[width:])]
    if len(cells) > width:
        if not sheet.separator:  # a spreadsheet's remarks beside the table
            return cells[:width]
        is_plain = len(layout.captions) == 1 and not layout.has_other_sentences
        return mended(row, width, at, sheet.separator) if is_plain else None
    lacks_only_caption = sheet.separator and len(cells) == at == width - 1
    if lacks_only_caption and (glued := _NUMBER_THEN_CAPTION.fullmatch(cells[-1])):
        return [*cells[:-1], *glued.groups()]  # as in Flickr30k: "4   A dog runs"
    return cells + [""] * (width - len(cells))


def _repeats_header(cells: Sequence[Cell], sheet: Sheet) -> bool:
    return [plain(_text(cell)) for cell in cells] == [plain(name) for name in sheet.names]


def _captions(cell: Cell) -> list[str]:
    if isinstance(cell, Embedded):
        return []
    texts = cell if isinstance(cell, list) else captions_in(cell.strip())
    return [text for text in texts if text.strip()]


def _label(cells: Sequence[Cell], column: Column | None) -> str | None:
    text = _text(cells[column.index]) if column else ""
    return text if text and text not in MISSING else None


def _text(cell: Cell) -> str:
    if isinstance(cell, list) and len(cell) == 1:
        return cell[0].strip()
    return cell.strip() if isinstance(cell, str) else ""
