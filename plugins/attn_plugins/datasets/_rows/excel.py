"""Rows from Excel workbooks."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

from attn_plugins.datasets._rows.sheet import Row, Sheet, as_text, from_grid, trimmed
from attncli.api import UserError, check_archive


def read(file: Path, limit: int | None) -> list[Sheet]:
    """The visible worksheets, with at most `limit` rows each. A formula gives its last result."""
    import openpyxl

    try:
        with zipfile.ZipFile(file) as archive:
            check_archive(file, len(archive.filelist), sum(part.file_size for part in archive.filelist))
        with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # on styles, which we skip
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            pages = [page for page in book.worksheets if page.sheet_state == "visible"]
            return [_sheet(file, page, limit, named=len(pages) > 1) for page in pages]
    except UserError:
        raise
    except Exception as error:  # a damaged workbook fails in many ways
        raise UserError(
            f"Cannot read {file} as a workbook ({error}). Save it as .xlsx with no password, or as CSV."
        ) from error


def _sheet(file: Path, page: Any, limit: int | None, named: bool) -> Sheet:
    from openpyxl.utils.escape import unescape

    page.reset_dimensions()  # some programs write wrong ones
    place = f"{file.name}:{page.title}" if named else file.name
    rows = []
    for number, values in enumerate(page.iter_rows(max_row=limit, values_only=True), 1):
        if cells := trimmed([unescape(as_text(value)) for value in values]):
            rows.append(Row(f"{place}:{number}", cells))
    return from_grid(file, rows, title=page.title)
