"""Where captions go."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from attncli.app.library.results_file import FORMATS as FILE_FORMATS
from attncli.app.library.results_file import ResultsFile
from attncli.app.library.sidecars import Sidecars
from attncli.base.errors import UserError
from attncli.render import listing
from attncli.render.listing import Listed


class Destination(Protocol):
    def left_of(self, pictures: Sequence[Path]) -> list[Path]:
        """Those that have no caption here yet."""

    def write(self, rows: Iterable[Listed]) -> None:
        """Each as soon as it comes."""


class Printed:
    def __init__(self, form: str) -> None:
        self._lines = listing.FORMATS[form]

    def left_of(self, pictures: Sequence[Path]) -> list[Path]:
        return list(pictures)

    def write(self, rows: Iterable[Listed]) -> None:
        for line in self._lines(rows):
            print(line, flush=True)


def destination(form: str | None, out: Path | None, ending: str | None, overwrite: bool) -> Destination:
    if ending is not None and form != "txt":
        raise UserError("--ending is for --format txt.")
    if out:
        by_ending = out.suffix.lower().removeprefix(".")
        form = form or by_ending
        if form not in FILE_FORMATS or by_ending in set(FILE_FORMATS) - {form}:
            raise UserError("--out writes FILE.jsonl or FILE.csv, in that format. For another, use > FILE.")
        return ResultsFile(out, form, overwrite)
    if form == "txt":
        return Sidecars("txt" if ending is None else ending, overwrite)
    if overwrite:
        raise UserError("--overwrite is for --out FILE or --format txt.")
    return Printed(form or "text")
