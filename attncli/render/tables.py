"""A table as text, Markdown, CSV or LaTeX, in which users' text stays text."""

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

    @classmethod
    def rounded(cls, *numbers: float) -> "Interval":
        return cls(*(round(float(number), 1) for number in numbers))

    def __str__(self) -> str:
        return f"{self.value} ({self.low} to {self.high})"


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # one seed has none

    def __str__(self) -> str:
        return str(self.mean) if self.deviation is None else f"{self.mean} ± {self.deviation}"


Cell = str | float | Interval | Spread
Table = Sequence[Sequence[Cell]]  # the first row is the header

_IN_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*`"}  # after a row's end, or after ! and ?, they are commands
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
    }
)  # fmt: skip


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
    """An interval takes three columns, and a spread two."""
    header, *rows = table
    names = []
    for name, cell in zip(header, rows[0], strict=True):
        more = cell._fields[1:] if isinstance(cell, tuple) else ()
        names += [name, *(f"{name} {part}" for part in more)]
    return "\n".join(csv_line(_flat(row)) for row in (names, *rows))


def _flat(row: Sequence[Cell]) -> list[str | float]:
    parts = [part for cell in row for part in (cell if isinstance(cell, tuple) else [cell])]
    return ["" if part is None else part for part in parts]


def _latex(table: Table) -> str:
    """A `tabular` that needs no package."""
    header, *rows = (" & ".join(map(_latex_cell, row)) + r" \\" for row in table)
    is_text = [all(isinstance(cell, str) for cell in column) for column in zip(*table, strict=True)]
    opening = r"\begin{tabular}{" + "".join("l" if text else "r" for text in is_text) + "}"
    return "\n".join([opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"])


def _latex_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return printable(cell).translate(_IN_LATEX).replace("--", "-{}-")
    return str(cell).replace("-", "$-$").replace("±", r"$\pm$")


FORMATS = {"text": _text, "markdown": _markdown, "csv": _csv, "latex": _latex}
