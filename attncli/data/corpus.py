"""A data set as training sees it: merged by picture, tokenized, checked and split."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL.Image import Image

from attncli import registry
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.prefetch import chunks, prefetch
from attncli.base.records import Example, Note, Problem, Region, Source
from attncli.data.formats import read_records
from attncli.data.pictures import BadPicture, digest
from attncli.data.text import tokenize

SPLITS = ("train", "val", "test")
MAX_WORDS = 200  # in one caption


@dataclass(slots=True)
class Item:
    """One picture with all its captions."""

    id: str
    image: Path | Callable[[], Image]
    origin: str
    split: str | None
    regions: Sequence[Region]
    captions: list[list[str]] = field(default_factory=list)
    digest: str = ""


@dataclass
class Corpus:
    items: list[Item]
    problems: list[Problem]
    lost: int = 0  # captions that the problems cost

    def split(self, name: str) -> list[Item]:
        return [item for item in self.items if item.split == name]

    def drop(self, failures: Mapping[str, str]) -> None:
        """Set aside unreadable pictures, given as digest to reason. Refuse if they are most of the data."""
        bad = [item for item in self.items if item.digest in failures]
        self.items = [item for item in self.items if item.digest not in failures]
        self.problems += [Problem(item.origin, failures[item.digest]) for item in bad]
        self.lost += sum(len(item.captions) for item in bad)
        kept = sum(len(item.captions) for item in self.items)
        if not kept or self.lost > kept:
            raise UserError(
                f"Most of the data is unusable: {kept:,} captions can be used and {self.lost:,} cannot. "
                "If the pictures lie elsewhere, add --images DIR.",
                *(f"  {origin}: {reason}" for origin, reason in self.problems[:5]),
            )

    def fingerprint(self) -> dict[str, str]:
        """A hash of each part of the data, to tell which one changed."""
        parts = {
            "pictures": (item.digest for item in self.items),
            "captions": (repr(item.captions) for item in self.items),
            "split": (str(item.split) for item in self.items),
        }
        return {name: hashlib.sha256("".join(part).encode()).hexdigest() for name, part in parts.items()}


def load_corpus(dataset: registry.PluginSpec, source: Source, split_seed: int = 0) -> Corpus:
    corpus = _merge(r for r in read_records(dataset, source) if not isinstance(r, Note))
    _identify(corpus)
    _assign_splits(corpus.items, split_seed)
    return corpus


def _merge(records: Iterable[Example | Problem]) -> Corpus:
    items: dict[object, Item] = {}
    problems = []
    for record in records:
        if isinstance(record, Problem):
            problems.append(record)
            continue
        origin = record.origin or record.id
        key = record.image if isinstance(record.image, Path) else (record.split, record.id)
        item = items.setdefault(key, Item(record.id, record.image, origin, record.split, record.regions))
        if record.split and item.split and record.split != item.split:
            item.split = max(item.split, record.split, key=SPLITS.index)
            terminal.warn(f"{origin}: {record.id} is in two splits; it is used only in {item.split}.")
        item.split = item.split or record.split
        for caption in record.captions or [""]:
            words = tokenize(caption)
            if 0 < len(words) <= MAX_WORDS:
                item.captions.append([sys.intern(word) for word in words])
            else:
                fault = f"has more than {MAX_WORDS} words" if words else "is empty"
                problems.append(Problem(origin, f"The caption of {record.id} {fault}."))
    return Corpus([item for item in items.values() if item.captions], problems, len(problems))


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


def _assign_splits(items: Sequence[Item], seed: int) -> None:
    """Make the splits that the data lacks.

    A picture's lot comes from its content, so copies stay together, and adding, renaming or reordering
    pictures moves no training picture into validation or test.
    """
    given = {item.split for item in items}
    free = [item for item in items if item.split is None or (item.split == "train" and "val" not in given)]
    lots = {
        item.digest: int.from_bytes(hashlib.sha256(f"{seed} {item.digest}".encode()).digest()[:6]) / 2**48
        for item in free
    }
    if not lots:
        return
    share = min(0.1, 5000 / len(lots))
    val_limit = max(share, min(lots.values()))  # validation gets at least one picture
    for item in free:
        lot = lots[item.digest]
        if "val" not in given and lot <= val_limit:
            item.split = "val"
        elif not given & {"train", "test"} and lot > 1 - share and len(lots) >= 10:
            item.split = "test"
        else:
            item.split = "train"
