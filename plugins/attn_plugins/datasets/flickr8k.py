from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from attn_plugins.datasets._files import data_path, files_in, files_note, only
from attn_plugins.datasets._text import read_text
from attn_plugins.datasets.tokens import TokenFile, read_tokens
from attncli.api import Dataset, Example, Note, Problem, Source, UserError

_LISTS = {
    split: f"Flickr_8k.{name}Images.txt"
    for split, name in [("train", "train"), ("val", "dev"), ("test", "test")]
}


class Flickr8k(Dataset):
    """Flickr8k in its original layout, with the official split.

    encoding: the files', if it is not recognised rightly.
    """

    priority = 3

    def __init__(self, *, encoding: str | None = None):
        self.encoding = encoding

    @classmethod
    def caption_files(cls, path: Path) -> list[Path]:
        return [file for file in _token_files(path) if (file.parent / _LISTS["train"]).is_file()]

    def read(self, source: Source) -> Iterator[Example | Problem | Note]:
        file = only(_token_files(path := data_path(source)), path, "Flickr8k token file")
        splits: dict[str, Any] = {}
        for split, name in _LISTS.items():
            if not (file.parent / name).is_file():
                raise UserError(f"{name} is missing beside {file}. For a new split, use --dataset tokens.")
            names, _ = read_text(file.parent / name, self.encoding)
            splits |= dict.fromkeys(names.split(), split)
        records, notes = read_tokens(source, file, self.encoding)
        yield from [files_note([file], path), Note("Split: from the official lists"), *notes]
        unlisted: dict[str, str] = {}
        for record in records:
            if isinstance(record, Problem):
                yield record
            elif record.id in splits:
                yield replace(record, split=splits[record.id])
            else:
                unlisted.setdefault(record.id, record.origin)
        if unlisted:
            first, origin = next(iter(unlisted.items()))
            yield Problem(origin, f"{first} and {len(unlisted) - 1} more pictures are in no official split.")


def _token_files(path: Path) -> list[Path]:
    if path.is_file():
        return TokenFile.caption_files(path)
    return [file for file in files_in(path, ".txt") if file.name == "Flickr8k.token.txt"]
