"""Writing small data sets, and reading them as the core does."""

import io
import zlib
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from attncli import registry
from attncli.api import Example, Note, Problem, Source
from attncli.data.formats import choose_dataset, read_records


def picture_bytes(name):
    """A small PNG whose colour follows from the name."""
    colour = tuple(zlib.crc32(name.encode()).to_bytes(4)[:3])
    Image.new("RGB", (4, 4), colour).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def write(folder, files=None, pictures=("a.jpg", "b.jpg")):
    """Pictures, and other files from their text or bytes."""
    for name, content in ({name: picture_bytes(name) for name in pictures} | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@dataclass
class Reading:
    dataset: str
    examples: list[Example]
    problems: list[Problem]
    notes: list[Note]

    @property
    def captions(self):
        """By the picture's file name."""
        merged = {}
        for example in self.examples:
            merged.setdefault(example.image.name, []).extend(example.captions)
        return merged

    @property
    def splits(self):
        return {example.id: example.split for example in self.examples}

    @property
    def origins(self):
        """Of the problems."""
        return [problem.origin for problem in self.problems]

    @property
    def summary(self):
        return "\n".join(note.text for note in self.notes)

    @property
    def doubts(self):
        return [note.text for note in self.notes if note.doubt]


def read(path, images=None, dataset=None, **options):
    name = choose_dataset(dataset, Path(path))
    records = list(read_records(registry.choose("dataset", name, options), Source(Path(path), images)))
    return Reading(name, *([r for r in records if isinstance(r, kind)] for kind in (Example, Problem, Note)))
