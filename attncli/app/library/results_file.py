"""One file of captions, which grows picture by picture and can be continued."""

import csv
import io
import itertools
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from attncli.base.errors import UserError
from attncli.base.records import PICTURE_SUFFIXES
from attncli.render import listing
from attncli.render.listing import Listed
from attncli.render.tables import csv_line

FORMATS = {  # and what a file must have, to be continued
    "jsonl": "on each line a JSON object with an image and a score",
    "csv": f"just the columns {listing.CSV_HEADER}, with commas",
}


class ResultsFile:
    def __init__(self, path: Path, form: str, overwrite: bool) -> None:
        if path.suffix.lower() in PICTURE_SUFFIXES or (path.exists() and not path.is_file()):
            raise UserError(f"--out needs the name of a file, such as captions.{form}, not {path}.")
        self._path, self._form = path, form
        content = path.read_bytes() if path.exists() else b""
        try:
            self._kept = b"" if overwrite else self._whole_lines(content)
            self._done = {os.path.abspath(name) for name in self._names(self._kept)}
        except (ValueError, csv.Error, LookupError, TypeError):
            raise UserError(
                f"{path} exists, and cannot be continued: it must have {FORMATS[form]}. "
                "Choose another --out, or add --overwrite."
            ) from None
        self._must_cut = self._kept != content

    def left_of(self, pictures: Sequence[Path]) -> list[Path]:
        left = []
        for picture in pictures:
            if (name := os.path.abspath(self._as_listed(picture))) not in self._done:
                self._done.add(name)
                left.append(picture)
        return left

    def write(self, rows: Iterable[Listed]) -> None:
        """The file is not touched until there is a caption for it."""
        lines = iter(listing.FORMATS[self._form](rows))
        header = [next(lines)] if self._form == "csv" else []
        if (first := next(lines, None)) is None:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab", buffering=0) as file:
            if self._must_cut:
                file.truncate(len(self._kept))
            if self._kept and not self._kept.endswith(b"\n"):
                file.write(b"\n")
            for line in itertools.chain([] if self._kept.strip() else header, [first], lines):
                file.write(f"{line}\n".encode())

    def _whole_lines(self, content: bytes) -> bytes:
        """A full disk or a power cut may have torn the last line."""
        whole, newline, last = content.rpartition(b"\n")
        opening = b'{"image"' if self._form == "jsonl" else b'"'
        if not whole or not opening.startswith(last.rstrip(b"\0")[: len(opening)]):
            return content
        try:
            self._names(content)
        except (ValueError, csv.Error):
            return whole + newline
        return content

    def _names(self, content: bytes) -> list[str]:
        text = content.decode("utf-8-sig")
        if self._form == "jsonl":
            records = [json.loads(line) for line in text.split("\n") if line.strip()]
            return [record["image"] for record in records if record["score"] is not None]
        rows = [row for row in csv.reader(io.StringIO(text, newline=""), strict=True) if any(row)]
        if rows and ",".join(rows[0]) != listing.CSV_HEADER:
            raise ValueError("another header")
        return [image for image, caption, _, _ in rows[1:] if caption]

    def _as_listed(self, picture: Path) -> str:
        """CSV spells some names otherwise."""
        return next(csv.reader([csv_line([str(picture)])]))[0] if self._form == "csv" else str(picture)
