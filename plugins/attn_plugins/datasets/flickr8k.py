from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from attn_plugins.datasets._text import caption_files, data_path, only, read_text
from attn_plugins.datasets.tokens import TokenFile, token_files
from attncli.api import Example, Problem, Source, UserError

_LISTS = {
    split: f"Flickr_8k.{name}Images.txt"
    for split, name in [("train", "train"), ("val", "dev"), ("test", "test")]
}


class Flickr8k(TokenFile):
    """Flickr8k in its original layout, with the official split.

    encoding: the files', if it is not recognised rightly.
    """

    priority = 3

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return any((file.parent / _LISTS["train"]).is_file() for file in _token_files(path))

    def read(self, source: Source) -> Iterator[Example | Problem]:
        file = only(_token_files(path := data_path(source)), path, "Flickr8k token file")
        splits: dict[str, Any] = {}
        for split, name in _LISTS.items():
            if not (file.parent / name).is_file():
                raise UserError(f"{name} is missing beside {file}. For a new split, use --dataset tokens.")
            splits |= dict.fromkeys(read_text(file.parent / name, self.encoding).split(), split)
        unlisted: dict[str, str] = {}
        for record in self.read_file(source, file):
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
        return token_files(path)
    return [file for file in caption_files(path, ".txt") if file.name == "Flickr8k.token.txt"]
