from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attn_plugins.datasets._captions import without_missing
from attn_plugins.datasets._files import data_path, files_note, only
from attn_plugins.datasets._json import json_files, read_json, records
from attn_plugins.datasets._pictures import Entry, locate
from attn_plugins.datasets._splits import BY_FILE, split_by_folders, split_of
from attncli.api import Dataset, Example, Note, Problem, Source


class COCO(Dataset):
    """COCO captions JSON: one file, or one for each split, such as captions_val2017.json.

    encoding: the file's, if it is not recognised rightly.
    """

    priority = 2

    def __init__(self, *, encoding: str | None = None):
        self.encoding = encoding

    @classmethod
    def caption_files(cls, path: Path) -> list[Path]:
        return json_files(path, "images", "annotations", "caption")

    def read(self, source: Source) -> Iterator[Example | Problem | Note]:
        path = data_path(source)
        files = [path] if path.is_file() else self.caption_files(path)
        if by_split := len(files) > 1 and all(map(split_of, files)):
            yield from [files_note(files, path), BY_FILE]
        else:
            yield files_note([only(files, path, "COCO captions file")], path)
        found: list[Example | Problem] = []
        for file in files:
            document, encoding = read_json(file, self.encoding)
            located = locate(_entries(file, document, split_of(file) if by_split else None), source, file)
            yield from encoding.notes(file.name, located)
            found += without_missing(located)
        yield from split_by_folders(found)


def _entries(file: Path, document: Any, split: str | None) -> Iterator[Entry | Problem]:
    images = [image for image in records(file, document, "images") if isinstance(image, dict)]
    names = {_key(image.get("id")): image.get("file_name") for image in images}
    ids = {_key(image.get("id")): image.get("id") for image in images}
    uncaptioned = dict(names)
    for index, note in enumerate(records(file, document, "annotations")):
        origin = f"{file.name}:annotations[{index}]"
        match note:
            case {"image_id": key, "caption": str(caption) | int(caption)} if names.get(_key(key)):
                uncaptioned.pop(_key(key), None)
                yield Entry(str(names[_key(key)]), [str(caption)], origin, split, coco_id=ids[_key(key)])
            case _:
                yield Problem(origin, "It needs a caption, and the image_id of an image with a file_name.")
    for key, name in uncaptioned.items():
        yield Problem(f"{file.name}:image {key}", f"{name} has no caption.")


def _key(image_id: object) -> str:
    return str(image_id).removesuffix(".0")
