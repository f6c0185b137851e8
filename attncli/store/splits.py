"""A run's `split.json`."""

import json
from pathlib import Path

from attncli.base.errors import UserError
from attncli.base.files import read_json, write_atomically
from attncli.data.split_record import Entry, SplitRecord
from attncli.store.runs import SPLIT


def save_split(record: SplitRecord, folder: Path) -> None:
    write_atomically(folder / SPLIT, json.dumps({"columns": Entry._fields, **vars(record)}) + "\n")


def load_split(folder: Path) -> SplitRecord | None:
    """None for a run of format 1, and for a model that was copied without its run."""
    if not (file := folder / SPLIT).exists():
        return None
    content = read_json(file)
    try:
        pictures, inherited = ([Entry(*row) for row in content[part]] for part in ("pictures", "inherited"))
        return SplitRecord(content["data"], pictures, inherited)
    except (KeyError, TypeError) as error:
        raise UserError(f"{file} is damaged ({error!r}). Copy it again.") from error
