import os
from collections.abc import Iterator
from pathlib import Path

from attn_plugins.datasets._pictures import split_named
from attn_plugins.datasets._text import data_path, read_text
from attncli.api import PICTURE_SUFFIXES, Dataset, Example, Problem, Source


class Sidecar(Dataset):
    """A .txt beside each picture, with one caption a line, perhaps in train/, val/ and test/.

    encoding: the files', if it is not recognised rightly.
    """

    def __init__(self, *, encoding: str | None = None):
        self.encoding = encoding

    @classmethod
    def recognises(cls, path: Path) -> bool:
        texts = _files(path, ".txt")
        pictures = _files(path, *PICTURE_SUFFIXES)
        stems = {os.path.splitext(name)[0] for name in pictures} | pictures.keys()
        # Texts with no pictures at all are for pictures that --images will show.
        return any(name[:-4] in stems for name in texts) or (len(texts) > 3 and not pictures)

    def read(self, source: Source) -> Iterator[Example | Problem]:
        texts = _files(data_path(source), ".txt")
        used = set()
        for name, picture in _files(source.images or data_path(source), *PICTURE_SUFFIXES).items():
            key = next((k for k in (f"{name}.txt", f"{os.path.splitext(name)[0]}.txt") if k in texts), None)
            if key is None:
                yield Problem(name, "The picture has no .txt file.")
                continue
            used.add(key)
            captions = [line for line in read_text(texts[key], self.encoding).splitlines() if line.strip()]
            yield Example(name, picture.absolute(), captions, split_named(name.partition("/")[0]), origin=key)
        yield from (Problem(key, "The text has no picture.") for key in texts if key not in used)


def _files(folder: Path, *suffixes: str) -> dict[str, Path]:
    """By their path from the folder, with the ending in lower case."""
    found = (
        file.relative_to(folder) for file in sorted(folder.rglob("*.*")) if file.suffix.lower() in suffixes
    )
    visible = (file for file in found if not any(part.startswith(".") for part in file.parts))
    return {file.with_suffix(file.suffix.lower()).as_posix(): folder / file for file in visible}
