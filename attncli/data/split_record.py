"""Which pictures a run trained on and which it held out, in a form that survives saving them again."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from attncli.data.corpus import Corpus, Item, hash_of


class Entry(NamedTuple):
    name: str  # the picture's path within the data, without its ending
    digest: str
    captions: str  # a hash
    split: str
    trained: bool  # by this run, or by one that it started from


@dataclass(frozen=True)
class SplitRecord:
    data: str  # where the data lay
    pictures: Sequence[Entry]
    inherited: Sequence[Entry] = ()  # the other pictures of the runs that this one started from

    @classmethod
    def of(cls, corpus: Corpus, parent: "SplitRecord | None" = None) -> "SplitRecord":
        """The record of a corpus whose every item has a split."""
        earlier = parent.look_up(corpus) if parent else [None] * len(corpus.items)
        pictures = []
        for item, name, entry in zip(corpus.items, _names(corpus), earlier, strict=True):
            trained = item.split == "train" or bool(entry and entry.trained)
            pictures.append(Entry(name, item.digest, _mark(item), str(item.split), trained))
        digests = {entry.digest for entry in pictures}
        older = [*parent.pictures, *parent.inherited] if parent else []
        return cls(_location(corpus), pictures, [entry for entry in older if entry.digest not in digests])

    def is_of(self, corpus: Corpus) -> bool:
        """Whether the corpus was read from where the run's data lay."""
        return self.data == _location(corpus)

    def look_up(self, corpus: Corpus) -> list[Entry | None]:
        """Each item's entry: by its content, or else by its name and captions, or at home by name alone."""
        own = sorted(self.pictures, key=lambda entry: entry.trained)  # where keys clash, the trained one wins
        every = sorted([*self.inherited, *own], key=lambda entry: entry.trained)
        by_digest = {entry.digest: entry for entry in every}
        by_text = {(entry.name, entry.captions): entry for entry in every}
        by_name = {entry.name: entry for entry in own} if self.is_of(corpus) else {}
        return [
            by_digest.get(item.digest) or by_text.get((name, _mark(item))) or by_name.get(name)
            for item, name in zip(corpus.items, _names(corpus), strict=True)
        ]

    def matches(self, corpus: Corpus) -> bool:
        """Whether the corpus has just the pictures and captions that the run had."""
        now = sorted((item.digest, _mark(item)) for item in corpus.items)
        return now == sorted((entry.digest, entry.captions) for entry in self.pictures)


def _location(corpus: Corpus) -> str:
    return os.path.realpath(corpus.source.path) if corpus.source.path else ""


def _names(corpus: Corpus) -> list[str]:
    data = corpus.source.path
    home = corpus.source.images or (data.parent if data and data.is_file() else data)
    prefix = os.path.join(os.path.abspath(home or ""), "")
    names = []
    for item in corpus.items:
        path = os.fspath(item.image) if isinstance(item.image, Path) else ""
        names.append(os.path.splitext(path.removeprefix(prefix))[0] if path.startswith(prefix) else item.id)
    return names


def _mark(item: Item) -> str:
    return hash_of([repr(item.captions)])[:12]
