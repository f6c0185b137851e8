from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attn_plugins.datasets._captions import without_missing
from attn_plugins.datasets._files import data_path, files_note, only
from attn_plugins.datasets._json import json_files, read_json, records
from attn_plugins.datasets._pictures import Entry, locate
from attn_plugins.datasets._splits import split_by_folders
from attn_plugins.datasets.coco import COCO
from attn_plugins.datasets.tokens import TokenFile
from attncli.api import Dataset, Example, Note, Problem, Source


class Karpathy(Dataset):
    """Karpathy's split files, such as dataset_coco.json. `restval` counts as training.

    encoding: the file's, if it is not recognised rightly.
    """

    priority = 4

    def __init__(self, *, encoding: str | None = None):
        self.encoding = encoding

    @classmethod
    def caption_files(cls, path: Path) -> list[Path]:
        """With the COCO or Flickr files that it was made from: whoever has it wants its split."""
        files = _files(path)
        return files and files + COCO.caption_files(path) + TokenFile.caption_files(path)

    def read(self, source: Source) -> Iterator[Example | Problem | Note]:
        path = data_path(source)
        file = path if path.is_file() else only(_files(path), path, "Karpathy split file")
        document, encoding = read_json(file, self.encoding)
        found = without_missing(locate(_entries(file, document), source, file))
        yield from [files_note([file], path), *encoding.notes(file.name, found)]
        if any(isinstance(record, Example) and record.split for record in found):
            yield Note("Split: the file's own")
        yield from split_by_folders(found)


def _entries(file: Path, document: Any) -> Iterator[Entry | Problem]:
    for index, image in enumerate(records(file, document, "images")):
        origin = f"{file.name}:images[{index}]"
        try:
            name = "/".join(filter(None, [image.get("filepath"), image["filename"]]))
            captions = [
                str(sentence.get("raw") or " ".join(sentence["tokens"])) for sentence in image["sentences"]
            ]
        except (AttributeError, KeyError, TypeError):
            yield Problem(origin, "It needs a filename, and sentences with raw text or tokens.")
        else:
            yield Entry(name, captions, origin, str(image.get("split") or ""), coco_id=image.get("cocoid"))


def _files(path: Path) -> list[Path]:
    return json_files(path, "images", "sentences", "filename")
