"""What a sheet's columns mean. Where that is not plain, the user is asked."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from attn_plugins.datasets import _names
from attn_plugins.datasets._captions import MISSING
from attn_plugins.datasets._rows.sheet import Embedded, Sheet
from attn_plugins.datasets._splits import split_named
from attncli.api import UserError


@dataclass(frozen=True, eq=False)
class Column:
    index: int
    name: str  # empty if it has none
    texts: list[str]  # the first few hundred that are not empty
    is_embedded: bool
    label: str  # its name, or its number if that tells it apart better

    def __str__(self) -> str:
        return self.label

    def mostly(self, test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(text)) for text in self.texts) > len(self.texts)

    @property
    def holds_pictures(self) -> bool:
        return self.is_embedded or self.mostly(_names.names_picture)

    @property
    def holds_words(self) -> bool:
        return self.mostly(lambda text: any(map(str.isalpha, text)) and "://" not in text)

    @property
    def holds_sentences(self) -> bool:
        """Three words or more, or a script that has no spaces."""
        return self.mostly(
            lambda text: len(text.split()) > 2 or re.search("[\u0e00-\u0eff\u3040-\u9fff]{5}", text)
        )

    @property
    def is_about_something_else(self) -> bool:
        """By its name, such as photographer or width."""
        return _names.says_credit(self.name) or (_names.says_count(self.name) and not self.holds_sentences)

    @property
    def is_bookkeeping(self) -> bool:
        """Row numbers, scores, addresses and the like."""
        if self.name and _names.says_count(self.name):
            return not self.holds_sentences
        return self.holds_pictures or self.mostly(_is_address) or not (self.name or self.holds_words)

    @property
    def may_be_captions(self) -> bool:
        is_text = self.holds_words or _names.says_caption(self.name)
        return is_text and not (self.is_bookkeeping or _names.says_credit(self.name) or self.holds_splits)

    @property
    def holds_splits(self) -> bool:
        name = _names.plain(self.name)
        if name in ("set", "subset", "partition", "dataset", "phase", "usage", "fold", "mode"):
            return self.mostly(split_named)
        only_splits = bool(self.texts) and all(map(split_named, self.texts))
        return name == "split" or (only_splits and not _names.says_caption(name))


def columns_of(sheet: Sheet) -> list[Column]:
    width = len(sheet.names)
    rows = [row.cells for row in sheet.rows]
    rows = [cells for cells in rows if len(cells) <= width or not any(cells[width:])] or rows
    columns = []
    for index, name in enumerate(sheet.names):
        filled = [cells[index] for cells in rows if index < len(cells) and cells[index]]
        sample = filled[:: len(filled) // 200 + 1]
        texts = [
            cell[0] if isinstance(cell, list) else cell for cell in sample if not isinstance(cell, Embedded)
        ]
        texts = [text.strip() for text in texts if text.strip() and text.strip() not in MISSING]
        label = name if name and sheet.names.count(name) == 1 else str(index + 1)
        columns.append(Column(index, name, texts, any(isinstance(cell, Embedded) for cell in sample), label))
    return columns


def named(file: Path, columns: Sequence[Column], wanted: str) -> list[Column]:
    """The columns that an option lists, by name or by number from 1."""
    by_name = {str(column.index + 1): column for column in columns}
    by_name |= {_names.plain(column.name): column for column in reversed(columns) if column.name}
    parts = [wanted] if wanted in map(str, columns) else wanted.split(",")
    for part in parts:
        if _names.plain(part) not in by_name:
            raise UserError(f"{file} has no column '{part}'. Its columns are: {_listed(columns)}.")
    exact = {column.name: column for column in columns if column.name}
    return [exact.get(part) or by_name[_names.plain(part)] for part in parts]


def picture_candidates(columns: Sequence[Column]) -> list[Column]:
    """The columns that are likeliest to hold or to name the pictures."""
    found = [column for column in columns if column.is_embedded]
    found = found or [column for column in columns if column.holds_pictures]
    found = [column for column in found if not column.mostly(_is_address)] or found
    for pattern in _names.PICTURE:
        among = found or [column for column in columns if column.texts]
        if likely := [column for column in among if pattern.fullmatch(_names.plain(column.name))]:
            likely.sort(key=lambda column: -len(set(column.texts)))  # a path says more than its last part
            return _distinct(likely, lambda text: re.split(r"[/\\]", text)[-1])
    return found or [column for column in columns if any(map(_names.names_picture, column.texts))]


def picture_column(file: Path, columns: Sequence[Column]) -> Column:
    found = picture_candidates(columns)
    if not found and columns and not any(column.name for column in columns):
        found = [columns[0]] if columns[0].mostly(lambda text: " " not in text) else []
    if not found:
        raise UserError(
            f"{file} names no pictures. Its columns are: {_listed(columns)}. "
            "Name the pictures' one with -o dataset.image=COLUMN."
        )
    return _only(file, found, "the picture", "image")


def split_column(file: Path, columns: Sequence[Column]) -> Column | None:
    found = [column for column in columns if column.holds_splits]
    found = [column for column in found if _names.plain(column.name) == "split"] or _distinct(found)
    return _only(file, found, "the split", "split") if found else None


def caption_column(file: Path, columns: Sequence[Column]) -> Column:
    """The one with a caption's name, or else the only one that could hold captions."""
    found = _named_as_captions(columns) or _unnamed_captions(columns)
    if len(found) == 1 and not found[0].is_about_something_else:
        return found[0]
    if len(found) < 2:
        others = f" Besides the picture it has: {_listed(columns)}." if columns else ""
        raise UserError(f"{file} has no column of captions.{others} Name one with -o dataset.caption=COLUMN.")
    raise UserError(
        f"{file} has several columns that could be the caption: {_listed(found)}. Choose with "
        f"-o dataset.caption='{found[0]}', or take all with -o dataset.caption='{','.join(map(str, found))}'."
    )


def _named_as_captions(columns: Sequence[Column]) -> list[Column]:
    found = [column for column in columns if _names.says_caption(column.name) and column.may_be_captions]
    found = [column for column in found if column.texts] or found[:1]
    if any(_names.plain(column.name) in ("caption", "captions") for column in found):
        found = [column for column in found if _names.CAPTION.fullmatch(_names.plain(column.name))]
    return _distinct(found)


def _unnamed_captions(columns: Sequence[Column]) -> list[Column]:
    """Sentences outweigh numbers, unless their name says that they are remarks or credits."""
    filled = [column for column in columns if column.texts and not column.holds_pictures]
    found = [column for column in filled if not column.is_bookkeeping] or filled
    sentences = [column for column in found if column.may_be_captions and column.holds_sentences]
    if any(not _names.REMARK.fullmatch(_names.plain(column.name)) for column in sentences):
        return [c for c in found if c.may_be_captions or _names.LABEL.fullmatch(_names.plain(c.name))]
    return found


def _distinct(columns: Sequence[Column], essence: Callable[[str], str] = str) -> list[Column]:
    """The first of those columns that say the same."""
    firsts: dict[object, Column] = {}
    for column in columns:
        firsts.setdefault(tuple(map(essence, column.texts)) or column, column)
    return list(firsts.values())


def _only(file: Path, found: Sequence[Column], what: str, option: str) -> Column:
    if len(found) > 1:
        raise UserError(
            f"{file} has several columns that could be {what}: {_listed(found)}. "
            f"Choose with -o dataset.{option}='{found[0]}'."
        )
    return found[0]


def _listed(columns: Sequence[Column]) -> str:
    return ", ".join(map(str, columns))


def _is_address(text: str) -> bool:
    return "://" in text and " " not in text
