"""The split that a word, a file's name or a picture's folder stands for."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from attncli.api import Example, Note, Problem

_SPLITS = {
    **dict.fromkeys(["train", "training", "restval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev", "eval", "evaluation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_FOLDER = re.compile(r"(?:images?[\W_]?)?([a-z]+?)[\W_]?(?:\d*|images?|imgs?|set|data)", re.IGNORECASE)

BY_FILE = Note("Split: from the files' names")
BY_FOLDER = Note("Split: from the folders' names")


def split_named(name: str) -> Any:
    return _SPLITS.get(name.strip().rstrip(".").lower())


def split_in(stem: str) -> str | None:
    return next(filter(None, map(split_named, re.split(r"[\W_\d]+", stem))), None)


def split_of_folder(name: str) -> str | None:
    """The split in a name such as test, val2017 or train_images."""
    match = _FOLDER.fullmatch(name)
    return split_named(match[1]) if match else None


def split_of(file: Path) -> str | None:
    """The split in a name such as captions_val2017.json or train/metadata.csv."""
    return split_in(file.stem) or split_of_folder(file.parent.name)


def splits_of(files: Sequence[Path]) -> list[str | None]:
    """Each file's split. A lone train.csv is all the data, and is still to be split."""
    splits = [split_of(file) for file in files]
    return splits if len(set(splits)) > 1 else [None] * len(files)


def split_by_folders(records: Sequence[Example | Problem]) -> Sequence[Example | Problem | Note]:
    """Where the data gives no other split, folders such as train/ and test/ are the split."""
    examples = [record for record in records if isinstance(record, Example)]
    if not examples or any(example.split for example in examples):
        return records
    folders = {_folder(example) for example in examples}
    shared = len(os.path.commonprefix([Path(folder).parts for folder in folders]))
    splits: dict[str, Any] = {
        folder: next(filter(None, map(split_of_folder, Path(folder).parts[shared:])), None)
        for folder in folders
    }
    found = set(splits.values())
    if len(found) < 2 or found == {"train", None}:  # nothing is held out
        return records
    return [
        BY_FOLDER,
        *(replace(r, split=splits[_folder(r)]) if isinstance(r, Example) else r for r in records),
    ]


def _folder(example: Example) -> str:
    return str(example.image).rpartition(os.sep)[0]
