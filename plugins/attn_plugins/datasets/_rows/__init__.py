"""Rows from a file, whatever its kind. What the columns mean is not decided here."""

from pathlib import Path

from attn_plugins.datasets._rows import delimited, excel, parquet, records
from attn_plugins.datasets._rows.sheet import Sheet
from attn_plugins.datasets._text import Encoding, head, read_text

_EXCEL = (".xlsx", ".xlsm", ".xls")
_JSON = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".txt", ".psv", ".tab", ".parquet", *_EXCEL, *_JSON)


def read_sheets(file: Path, encoding: str | None = None, glance: bool = False) -> list[Sheet]:
    """The file's tables. For a `glance`, their first rows may be all that is read."""
    suffix, limit = file.suffix.lower(), 100 if glance else None
    if suffix == ".parquet":
        return [parquet.read(file, limit)]
    if suffix in _EXCEL:
        return excel.read(file, limit)
    if suffix in _JSON:
        return records.read(file, *read_text(file, encoding))
    text, used = (head(file), Encoding()) if glance else read_text(file, encoding)
    if text.lstrip().startswith('{"'):
        return records.read(file, text, used)
    return [delimited.read(file, text, used)]
