from collections.abc import Iterator
from pathlib import Path

from attn_plugins.datasets._json import json_files, read_json, records
from attn_plugins.datasets._pictures import Pictures
from attn_plugins.datasets._text import data_path, only
from attncli.api import Dataset, Example, Problem, Source


class Karpathy(Dataset):
    """Karpathy's split files, such as dataset_coco.json. `restval` counts as training.

    encoding: the file's, if it is not recognised rightly.
    """

    priority = 4  # whoever has one wants its split, whatever else is in the folder

    def __init__(self, *, encoding: str | None = None):
        self.encoding = encoding

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(_files(path))

    def read(self, source: Source) -> Iterator[Example | Problem]:
        path = data_path(source)
        file = path if path.is_file() else only(_files(path), path, "Karpathy split file")
        pictures = Pictures(source, file)
        for index, image in enumerate(records(file, read_json(file, self.encoding), "images")):
            origin = f"{file.name}:images[{index}]"
            try:
                name = "/".join(filter(None, [image.get("filepath"), image["filename"]]))
                captions = [
                    str(sentence.get("raw") or " ".join(sentence["tokens"]))
                    for sentence in image["sentences"]
                ]
            except (AttributeError, KeyError, TypeError):
                yield Problem(origin, "It needs a filename, and sentences with raw text or tokens.")
            else:
                yield pictures.example(name, captions, origin, str(image.get("split") or ""))


def _files(path: Path) -> list[Path]:
    return json_files(path, "images", "sentences", "filename")
