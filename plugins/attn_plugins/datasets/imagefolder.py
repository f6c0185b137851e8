import json
from collections.abc import Iterator
from pathlib import Path

from attn_plugins.datasets import _columns
from attn_plugins.datasets._pictures import Pictures, split_named
from attn_plugins.datasets._text import caption_files, data_path, read_text
from attn_plugins.datasets.table import Table
from attncli.api import Example, Problem, Source, UserError


class ImageFolder(Table):
    """Hugging Face image folders: metadata.jsonl or metadata.csv, perhaps in train/, val/ and test/.

    Its options are those of the dataset `table`.
    """

    priority = 3

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(_metadata(path))

    def read(self, source: Source) -> Iterator[Example | Problem]:
        path = data_path(source)
        if not (files := _metadata(path)):
            raise UserError(f"Found no metadata.jsonl or metadata.csv in {path}.")
        for file in files:
            split = split_named(file.parent.name) if file.parent.parent == path else None
            read = self._read_lines if file.suffix.lower() == ".jsonl" else self.read_file
            yield from read(file, Pictures(Source(file, source.images), file), split)

    def _read_lines(self, file: Path, pictures: Pictures, split: str | None) -> Iterator[Example | Problem]:
        rows = {}
        for number, line in enumerate(read_text(file, self.encoding).split("\n"), 1):
            try:
                if line.strip():
                    rows[f"{file.name}:{number}"] = {
                        _columns.plain(k): v for k, v in json.loads(line).items()
                    }
            except (ValueError, AttributeError):
                yield Problem(f"{file.name}:{number}", "The line is not a JSON object.")
        if not rows:
            raise UserError(f'{file} has no line like {{"file_name": "dog.jpg", "text": "A dog"}}.')
        names = list({key: None for row in rows.values() for key, value in row.items() if _texts(value)})
        wanted = self.image or next((name for name in _columns.PICTURE if name in names), "file_name")
        image = names[_columns.named(file, names, wanted)[0]]
        others = [index for index, name in enumerate(names) if name not in (image, "split")]
        keys = [names[index] for index in _columns.caption_columns(file, names, others, self.caption)]
        for origin, row in rows.items():
            captions = [text for key in keys for text in _texts(row.get(key))]
            yield pictures.example(
                str(row.get(image, "")), captions, origin, str(row.get("split") or split or "")
            )


def _texts(value: object) -> list[str]:
    return [text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str)]


def _metadata(path: Path) -> list[Path]:
    files = caption_files(path, ".csv", ".jsonl")
    return [
        f
        for f in files
        if f.name.lower() in ("metadata.csv", "metadata.jsonl") or (f == path and f.suffix == ".jsonl")
    ]
