"""Rows under named columns: what every kind of table file is read into."""

import datetime
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from attn_plugins.datasets._names import is_header, names_picture, plain, says_caption
from attn_plugins.datasets._text import Encoding
from attncli.api import Problem


@dataclass(frozen=True)
class Embedded:
    """A picture inside the file. `unpack` gives its name, and its path unless it has only the name."""

    unpack: Callable[[], tuple[str, Path | None]]


Cell = str | list[str] | Embedded


class Row(NamedTuple):
    origin: str
    cells: Sequence[Any]  # of Cell
    written: str = ""  # the row's text, in a text file


@dataclass(frozen=True)
class Sheet:
    file: Path
    names: list[str]  # empty where a column has none
    rows: list[Row]
    title: str = ""  # where a file holds several
    separator: str = ""  # between the cells of a text file
    encoding: Encoding = Encoding()
    problems: Sequence[Problem] = ()


def from_grid(file: Path, rows: list[Row], **details: Any) -> Sheet:
    """Rows of text as a sheet. What stands above the first picture is a title, and perhaps the header."""
    first = next((i for i, row in enumerate(rows) if any(map(names_picture, row.cells))), None)
    header = next((i for i, row in enumerate(rows[:first][:50]) if is_header(list(row.cells))), None)
    if header is None:
        header = _unknown_header(rows, first)
    if header is None:
        body = rows[first:]
        return Sheet(file, [""] * _usual_width(body), body, **details)
    names = [name.strip() for name in trimmed(rows[header].cells)]
    return Sheet(file, names, rows[header + 1 :], **details)


def from_records(file: Path, records: dict[str, dict[str, Cell]], **details: Any) -> Sheet:
    """Records, by their origins, as a sheet with a column for each key, however it is spelled."""
    keys = dict.fromkeys(key for record in records.values() for key in record)
    names: dict[str, str] = {}
    name_of = {key: names.setdefault(plain(key), key) for key in keys}
    rows = []
    for origin, record in records.items():
        cells = {name_of[key]: cell for key, cell in record.items()}
        rows.append(Row(origin, [cells.get(name, "") for name in names.values()]))
    return Sheet(file, list(names.values()), rows, **details)


def as_cell(value: Any) -> Cell:
    """A value of JSON, Excel or Parquet as text, or as a list of texts."""
    if isinstance(value, dict):  # such as {"raw": "A dog", "tokens": [...]}
        inner = [item for key, item in value.items() if says_caption(key) and isinstance(item, str | list)]
        value = inner[0] if len(inner) == 1 else None
    if not isinstance(value, list):
        return as_text(value)
    items = [as_cell(item) for item in value if isinstance(item, str | dict)]
    return [item for item in items if isinstance(item, str)]


def as_text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def trimmed(cells: Sequence[str]) -> Sequence[str]:
    """Without the empty cells at the end."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _unknown_header(rows: list[Row], first_picture: int | None) -> int | None:
    """The row above the first picture. With no picture's name, a first row that is unlike the second."""
    if first_picture is not None:
        above = rows[first_picture - 1].cells if first_picture else []
        return first_picture - 1 if sum(bool(cell.strip()) for cell in above) > 1 else None
    numbered = [any(cell.strip().isdecimal() for cell in row.cells) for row in rows[:2]]
    names_caption = any(says_caption(cell) for row in rows[:1] for cell in row.cells)
    return 0 if names_caption or numbered == [False, True] else None


def _usual_width(rows: list[Row]) -> int:
    """Unquoted commas make some rows longer, so the shortest usual row tells the width."""
    widths = Counter(width for row in rows if (width := len(trimmed(row.cells))) > 1)
    return min((width for width, count in widths.items() if count > 0.05 * widths.total()), default=2)
