from collections.abc import Iterator
from pathlib import Path

from attn_plugins.datasets._json import json_files, read_json, records
from attn_plugins.datasets._pictures import Pictures, split_of
from attn_plugins.datasets._text import data_path, only
from attncli.api import Dataset, Example, Problem, Source


class COCO(Dataset):
    """COCO captions JSON: one file, or one for each split, such as captions_val2017.json.

    encoding: the file's, if it is not recognised rightly.
    """

    priority = 2

    def __init__(self, *, encoding: str | None = None):
        self.encoding = encoding

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(_files(path))

    def read(self, source: Source) -> Iterator[Example | Problem]:
        path = data_path(source)
        files = [path] if path.is_file() else _files(path)
        by_split = len(files) > 1 and all(map(split_of, files))
        for file in files if by_split else [only(files, path, "COCO captions file")]:
            yield from self._read_file(file, Pictures(source, file), split_of(file) if by_split else None)

    def _read_file(self, file: Path, pictures: Pictures, split: str | None) -> Iterator[Example | Problem]:
        document = read_json(file, self.encoding)
        images = [image for image in records(file, document, "images") if isinstance(image, dict)]
        names = {str(image.get("id")): image.get("file_name") for image in images}
        uncaptioned = dict(names)
        for index, note in enumerate(records(file, document, "annotations")):
            origin = f"{file.name}:annotations[{index}]"
            match note:
                case {"image_id": key, "caption": str(caption)} if names.get(str(key)):
                    uncaptioned.pop(str(key), None)
                    yield pictures.example(str(names[str(key)]), [caption], origin, split)
                case _:
                    yield Problem(
                        origin, "It needs a caption, and the image_id of an image with a file_name."
                    )
        for key, name in uncaptioned.items():
            yield Problem(f"{file.name}:image {key}", f"{name} has no caption.")


def _files(path: Path) -> list[Path]:
    return json_files(path, "images", "annotations", "caption")
