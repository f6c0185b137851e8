"""Which of a folder's files, and which of a file's sheets, are tables of captions."""

import os
import re
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

from attn_plugins.datasets._columns import columns_of, picture_candidates
from attn_plugins.datasets._files import files_in, folded
from attn_plugins.datasets._json import json_files
from attn_plugins.datasets._names import names_picture, says_caption
from attn_plugins.datasets._rows import SUFFIXES, read_sheets
from attn_plugins.datasets._rows.sheet import Sheet
from attn_plugins.datasets._splits import split_named, split_of
from attncli.api import UserError

_NO_TABLE = re.compile(r"(readme|licen[cs]e|problems)\.txt|.*\.lemma\..*", re.IGNORECASE)
_CAPTION_FILE = re.compile(r"caption|^metadata\.|\.parquet$", re.IGNORECASE)
_SHARD_NUMBER = re.compile(r"\d+-of-\d+.*|\d+(?=\.parquet$)|^part-\d+.*\.parquet$")


class Holds(IntEnum):
    NOTHING = 0
    PICTURES = 1  # with their sizes, say, or their photographers
    CAPTIONS = 2


def find_tables(path: Path, holding: Holds) -> list[Path]:
    """The tables in a folder that hold this much. A file that the user named is a table by its ending."""
    if path.is_file() and path.suffix.lower() in SUFFIXES:
        return [path]
    files = dict.fromkeys(files_in(path, *SUFFIXES) + files_in(path, ".parquet", depth=2))
    captions_of_pictures = _beside_their_pictures([f for f in files if f.suffix.lower() in (".txt", ".json")])
    return [
        file
        for file in files
        if file not in captions_of_pictures and not _NO_TABLE.fullmatch(file.name) and holds(file) >= holding
    ]


def holds(file: Path) -> Holds:
    if json_files(file, "images", "annotations") or json_files(file, "images", "sentences", "filename"):
        return Holds.NOTHING  # other formats' own
    try:
        return max(map(_sheet_holds, read_sheets(file, glance=True)), default=Holds.NOTHING)
    except (UserError, OSError):  # if it may be the captions, reading it must say what is wrong
        return Holds.CAPTIONS if _CAPTION_FILE.search(file.name) or split_of(file) else Holds.NOTHING


def are_one_source(files: Sequence[Path]) -> bool:
    """Whether these are the shards of one table, or a table for each split."""
    tables = {(file.parent, _SHARD_NUMBER.sub("", file.name)): split_of(file) for file in files}
    splits = set(tables.values())
    return len(tables) == 1 or (len(splits) == len(tables) and None not in splits)


def choose_sheets(file: Path, sheets: list[Sheet], wanted: str | None) -> list[tuple[Sheet, str | None]]:
    """The sheet with the captions, or one for each split, with that split."""
    if wanted:
        found = [sheet for sheet in sheets if sheet.title.lower() == wanted.lower()]
        if not found:
            raise UserError(f"{file} has no sheet '{wanted}'. Its sheets are: {_titles(sheets) or 'none'}.")
    elif len(found := [sheet for sheet in sheets if sheet.rows or sheet.problems]) > 1:
        most = max(map(_sheet_holds, found))
        found = [sheet for sheet in found if _sheet_holds(sheet) == most]
    if len(found) == 1:
        return [(found[0], None)]
    if not found:
        raise UserError(f"{file} has no rows of pictures and captions.")
    if not all(split_named(sheet.title) for sheet in found):
        raise UserError(
            f"{file} has several tables that could hold the captions: {_titles(found)}. "
            f"Choose with -o dataset.sheet='{found[0].title}'."
        )
    return [(sheet, split_named(sheet.title)) for sheet in found]


def _sheet_holds(sheet: Sheet) -> Holds:
    columns = columns_of(sheet)
    pictures = picture_candidates(columns)
    texts = [column for column in columns if column not in pictures and column.may_be_captions]
    if any(column.holds_pictures for column in pictures):
        return Holds.CAPTIONS if texts else Holds.PICTURES
    # Ids could be anything's, so a name must say that these are captions.
    if pictures and any(says_caption(column.name) for column in texts):
        return Holds.CAPTIONS
    is_numbered = any(column.mostly(str.isdecimal) for column in columns[:1])
    is_likely = _CAPTION_FILE.search(sheet.file.name) or (pictures and is_numbered)
    return Holds.PICTURES if is_likely else Holds.NOTHING


def _beside_their_pictures(files: Sequence[Path]) -> set[Path]:
    """Those that have a picture's name, and so are about that picture alone."""
    stems = {
        (folder, folded(os.path.splitext(name)[0]))
        for folder in {file.parent for file in files}
        for name in os.listdir(folder)
        if names_picture(name)
    }
    return {file for file in files if (file.parent, folded(file.stem)) in stems or names_picture(file.stem)}


def _titles(sheets: Sequence[Sheet]) -> str:
    return ", ".join(sheet.title for sheet in sheets if sheet.title)
