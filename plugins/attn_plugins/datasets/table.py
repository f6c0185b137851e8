from collections.abc import Iterator
from pathlib import Path

from attn_plugins.datasets._files import data_path, files_note, only
from attn_plugins.datasets._rows import read_sheets
from attn_plugins.datasets._splits import BY_FILE, splits_of
from attn_plugins.datasets._tables import Holds, are_one_source, choose_sheets, find_tables
from attn_plugins.datasets._tabular import Choices, read_examples
from attn_plugins.datasets.sidecar import Sidecar
from attncli.api import Dataset, Example, Note, Problem, Source


class Table(Dataset):
    """Rows of pictures and captions: CSV and its like, Excel, Parquet, JSON and JSON Lines.

    caption: the caption's column, by name or number; several with commas.
    image: the picture's column.
    split: the column that says train, val or test.
    group: a column, such as the patient, whose pictures stay in one split.
    sheet: the worksheet, or the list in a JSON file.
    missing: the texts that stand for no caption, with commas, in place of NA, NULL, None and the like.
    encoding: the file's, if it is not recognised rightly.
    """

    priority = 1

    def __init__(
        self,
        *,
        caption: str | None = None,
        image: str | None = None,
        split: str | None = None,
        group: str | None = None,
        sheet: str | None = None,
        missing: str | None = None,
        encoding: str | None = None,
    ):
        self.choices = Choices(caption, image, split, group, missing)
        self.sheet, self.encoding = sheet, encoding

    @classmethod
    def caption_files(cls, path: Path) -> list[Path]:
        return find_tables(path, Holds.CAPTIONS)

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """A table with no plain column of captions counts only where there is nothing better."""
        if not find_tables(path, Holds.PICTURES):
            return False
        return bool(cls.caption_files(path)) or not Sidecar.caption_files(path)

    def read(self, source: Source) -> Iterator[Example | Problem | Note]:
        path = data_path(source)
        files = [path] if path.is_file() else self.caption_files(path) or find_tables(path, Holds.PICTURES)
        if not (files and are_one_source(files)):
            only(files, path, "caption table")
        yield files_note(files, path)
        sheets = [
            (sheet, source, sheet_split or file_split)
            for file, file_split in zip(files, splits_of(files), strict=True)
            for sheet, sheet_split in choose_sheets(file, read_sheets(file, self.encoding), self.sheet)
        ]
        if titles := dict.fromkeys(sheet.title for sheet, _, _ in sheets if sheet.title):
            yield Note(f"{'Sheet' if len(titles) == 1 else 'Sheets'}: {', '.join(titles)}")
        split_note = Note("Split: from the sheets' names") if len(sheets) > len(files) else BY_FILE
        yield from read_examples(sheets, self.choices, split_note)
