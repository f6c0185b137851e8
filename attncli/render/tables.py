"""A table as text, Markdown or CSV, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from attncli.base.terminal import printable


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value} ({self.low} to {self.high})"


Cell = str | float | Interval
Table = Sequence[Sequence[Cell]]  # the first row is the header


def csv_line(cells: Iterable[str | float]) -> str:
    """A spreadsheet would run a cell that starts like a formula, so such text gets an apostrophe."""
    safe = (re.sub(r"^(?=\s*[=+\-@])", "'", printable(c)) if isinstance(c, str) else c for c in cells)
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="").writerow(safe)
    return line.getvalue()


def _text(table: Table) -> str:
    from rich.cells import cell_len

    rows = [[printable(cell) for cell in row] for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = ([c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)] for row in rows)
    return "\n".join("  ".join(row).rstrip() for row in padded)


def _markdown(table: Table) -> str:
    header, *rows = (
        [re.sub(r"([\\|`*_<>\[\]&])", r"\\\1", printable(cell)) for cell in row] for row in table
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _csv(table: Table) -> str:
    """An interval takes three columns."""
    header, *rows = table
    names = []
    for name, cell in zip(header, rows[0], strict=True):
        names += [name, f"{name} low", f"{name} high"] if isinstance(cell, Interval) else [name]
    return "\n".join(csv_line(_flat(row)) for row in (names, *rows))


def _flat(row: Sequence[Cell]) -> list[str | float]:
    return [part for cell in row for part in (cell if isinstance(cell, Interval) else [cell])]


FORMATS = {"text": _text, "markdown": _markdown, "csv": _csv}
