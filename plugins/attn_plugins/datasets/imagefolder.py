from collections.abc import Iterator
from pathlib import Path

from attn_plugins.datasets._files import data_path, files_in, files_note, only
from attn_plugins.datasets._rows import read_sheets
from attn_plugins.datasets._splits import BY_FOLDER, split_named
from attn_plugins.datasets._tables import Holds, choose_sheets, holds
from attn_plugins.datasets._tabular import Choices, read_examples
from attncli.api import Dataset, Example, Note, Problem, Source, UserError

_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


class ImageFolder(Dataset):
    """Hugging Face image folders: metadata.jsonl, .csv or .parquet, perhaps in train/, val/ and test/.

    Its options are those of the dataset `table`, but for `sheet`.
    """

    priority = 3

    def __init__(
        self,
        *,
        caption: str | None = None,
        image: str | None = None,
        split: str | None = None,
        group: str | None = None,
        missing: str | None = None,
        encoding: str | None = None,
    ):
        self.choices = Choices(caption, image, split, group, missing)
        self.encoding = encoding

    @classmethod
    def caption_files(cls, path: Path) -> list[Path]:
        files = _metadata(path)
        return files if any(holds(file) == Holds.CAPTIONS for file in files) else []

    def read(self, source: Source) -> Iterator[Example | Problem | Note]:
        path = data_path(source)
        files = [path] if path.is_file() else _metadata(path)
        if not files:
            raise UserError(f"Found no metadata.jsonl or metadata.csv in {path}.")
        for folder in {file.parent for file in files}:
            only([file for file in files if file.parent == folder], folder, "metadata file")
        yield files_note(files, path)
        sheets = (
            (sheet, Source(file, source.images), _split(file, path))
            for file in files
            for sheet, _ in choose_sheets(file, read_sheets(file, self.encoding), None)
        )
        yield from read_examples(sheets, self.choices, BY_FOLDER)


def _metadata(path: Path) -> list[Path]:
    return [file for file in files_in(path, *_NAMES) if file.name.lower() in _NAMES]


def _split(file: Path, path: Path) -> str | None:
    return split_named(file.parent.name) if file.parent.parent == path else None
