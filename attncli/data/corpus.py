"""A data set as the core sees it: merged by picture, checked, and with each caption as it was written."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.prefetch import chunks, prefetch
from attncli.base.records import Example, Note, Problem, Region, Source
from attncli.data.formats import read_records
from attncli.data.pictures import BadPicture, Picture, digest, find_pictures
from attncli.registry import PluginSpec
from attncli.text import pieces

SPLITS = ("train", "val", "test")  # each more held out than the one before
MAX_WORDS = 200  # in one caption


@dataclass(slots=True)
class Item:
    """One picture with all its captions."""

    id: str
    image: Path | Callable[[], Any]
    origin: str = ""
    split: str | None = None
    regions: Sequence[Region] = ()
    captions: list[str] = field(default_factory=list)
    groups: tuple[str, ...] = ()
    digest: str = ""
    part: int = 0  # which of several data sets or text files it is from


@dataclass
class Corpus:
    source: Source
    items: list[Item] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    lost: int = 0  # captions that the problems cost

    def split(self, name: str) -> list[Item]:
        return [item for item in self.items if item.split == name]

    def drop(self, failures: Mapping[str, str]) -> None:
        """Set aside unreadable pictures, given as digest to reason. Refuse if they are most of the data."""
        bad = [item for item in self.items if item.digest in failures]
        self.items = [item for item in self.items if item.digest not in failures]
        self.problems += [Problem(item.origin, failures[item.digest]) for item in bad]
        self.lost += sum(len(item.captions) or 1 for item in bad)
        kept = sum(len(item.captions) or 1 for item in self.items)
        if not kept or self.lost > kept:
            raise UserError(
                f"Most of the data is unusable: {kept:,} captions can be used and {self.lost:,} cannot. "
                "If the pictures lie elsewhere, add --images DIR.",
                *(f"  {origin}: {reason}" for origin, reason in self.problems[:5]),
            )

    def fingerprint(self) -> dict[str, str]:
        """A hash of each part of the data, to tell which one changed."""
        return {
            "pictures": hash_of(item.digest for item in self.items),
            "captions": hash_of(repr(item.captions) for item in self.items),
        }


def combined(first: Corpus, *others: Corpus) -> Corpus:
    """Several data sets as one, which lies where the first does."""
    for part, other in enumerate(others, 1):
        for item in other.items:
            item.part = part
        first.items += other.items
        first.problems += other.problems
        first.notes += other.notes
        first.lost += other.lost
    return first


def parts_of(items: Sequence[Item]) -> list[list[Item]]:
    return [list(part) for _, part in itertools.groupby(items, lambda item: item.part)]


def even_sample(items: Sequence[Item], most: int) -> Sequence[Item]:
    return items[:: math.ceil(len(items) / most)]


def hash_of(parts: Iterable[str]) -> str:
    return hashlib.sha256("".join(parts).encode(errors="backslashreplace")).hexdigest()


def load_corpus(dataset: PluginSpec, source: Source) -> Corpus:
    """An item's `split` is the one that the data gives, if any."""
    corpus, items = Corpus(source), dict[object, Item]()
    for record in read_records(dataset, source):
        if isinstance(record, Note):
            corpus.notes.append(record)
        elif isinstance(record, Problem):
            corpus.problems.append(record)
        else:
            key = record.image if isinstance(record.image, Path) else (record.split, record.id)
            if key not in items:
                items[key] = Item(record.id, record.image, record.origin or record.id, None, record.regions)
            _merge(record, items[key], corpus)
    corpus.items = [item for item in items.values() if item.captions]
    corpus.lost = len(corpus.problems)
    _identify(corpus)
    return corpus


def load_uncaptioned(folder: Path, most: int) -> Corpus:
    """An even sample of a folder's pictures."""
    items = [Item(file.name, file, file.name) for file in find_pictures([folder])]
    corpus = Corpus(Source(images=folder), list(even_sample(items, most)))
    _identify(corpus)
    return corpus


def faults_of(items: Sequence[Item], load: Callable[[Picture], object]) -> dict[str, str]:
    """Why `load` fails for some of the items, by digest."""

    def fault(item: Item) -> str | None:
        try:
            load(item.image)
        except BadPicture as error:
            return str(error)
        return None

    return {item.digest: why for item, why in zip(items, prefetch(fault, items), strict=True) if why}


def caption_fault(caption: str) -> str | None:
    """Why a caption cannot be learnt, if it cannot."""
    if not pieces.has_word(caption):
        return "is empty"
    if len(caption) > MAX_WORDS and len(pieces.cut(caption)) // 2 > MAX_WORDS:
        return f"has more than {MAX_WORDS} words"
    return None


def _merge(example: Example, item: Item, corpus: Corpus) -> None:
    origin = example.origin or example.id
    if example.split and item.split and example.split != item.split:
        item.split = max(item.split, example.split, key=SPLITS.index)
        warning = f"{origin}: {example.id} is in two splits; it is used only in {item.split}."
        corpus.notes.append(Note(warning, doubt=True))
    item.split = item.split or example.split
    if example.group and example.group not in item.groups:
        item.groups += (example.group,)
    for caption in example.captions or [""]:
        if fault := caption_fault(caption):
            corpus.problems.append(Problem(origin, f"The caption of {example.id} {fault}."))
        else:
            item.captions.append(caption.strip())


def _identify(corpus: Corpus) -> None:
    """Give each picture its digest, and set aside the files that are no pictures."""
    failures = {}

    def identify(items: Sequence[Item]) -> int:
        for item in items:
            try:
                item.digest = digest(item.image)
            except BadPicture as error:
                item.digest = str(item.image)
                failures[item.digest] = str(error)
        return len(items)

    with terminal.progress("Reading", len(corpus.items)) as advance:
        for done in prefetch(identify, chunks(corpus.items, 256)):
            advance(done)
    corpus.drop(failures)
