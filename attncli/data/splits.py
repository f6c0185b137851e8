"""Making the splits that the data lacks, and keeping what belongs together in one of them."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from attncli.base.records import Note
from attncli.data.corpus import SPLITS, Corpus, Item, parts_of
from attncli.data.split_record import Entry, SplitRecord

_SHARE = 0.1  # of the pictures, for validation and again for test
_MOST = 5000  # pictures in each of them
_NAMED = 5


@dataclass
class _Unit:
    """Pictures that stay together: copies, and those of one group."""

    items: list[Item] = field(default_factory=list)
    earlier: list[Entry] = field(default_factory=list)  # what the parent run did with them
    split: str | None = None

    @property
    def key(self) -> str:
        groups = [f"group {group}" for item in self.items for group in item.groups]
        return min(groups, default=self.items[0].digest)

    @property
    def trained(self) -> bool:
        return any(entry.trained for entry in self.earlier)


def lot(key: str, seed: int) -> float:
    """From 0 to 1. It follows from the content, so adding or renaming pictures moves no others."""
    return int.from_bytes(hashlib.sha256(f"{seed} {key}".encode(errors="replace")).digest()[:6]) / 2**48


def assign_splits(corpus: Corpus, seed: int, parent: SplitRecord | None = None) -> None:
    """Give each item a split, and note how. `parent` is the record of the run that training starts from."""
    lacking = [_lacking({item.split for item in part}) for part in parts_of(corpus.items)]
    units = _units(corpus, parent)
    for unit in units:
        unit.split = _given_split(unit, corpus.notes)
    for part, missing in enumerate(lacking):
        open_to_change = (None, "train") if "val" in missing else (None,)
        if free := [unit for unit in units if unit.items[0].part == part and unit.split in open_to_change]:
            _draw(sorted(free, key=lambda unit: lot(unit.key, seed)), missing, seed)
            corpus.notes.append(_origin(free, missing, seed))
    for unit in units:
        for item in unit.items:
            item.split = unit.split
    if seen := [unit.items[0].id for unit in units if unit.trained and unit.split != "train"]:
        names = ", ".join(seen[:_NAMED])
        warning = f"--init-from's model was trained on {len(seen):,} held-out pictures, such as {names}"
        corpus.notes.append(Note(warning, doubt=True))


def _lacking(given: set[str | None]) -> list[str]:
    """Data that names a training split has chosen to have no test split, unless it names that too."""
    missing = [] if "val" in given else ["val"]
    return missing if given & {"train", "test"} else [*missing, "test"]


def _units(corpus: Corpus, parent: SplitRecord | None) -> list[_Unit]:
    leaders: dict[str, str] = {}

    def leader(key: str) -> str:
        while leaders.setdefault(key, key) != key:
            key = leaders[key]
        return key

    for item in corpus.items:
        for group in item.groups:
            leaders[leader(item.digest)] = leader(f"group {group}")
    units: dict[str, _Unit] = defaultdict(_Unit)
    earlier = parent.look_up(corpus) if parent else [None] * len(corpus.items)
    for item, entry in zip(corpus.items, earlier, strict=True):
        unit = units[leader(item.digest)]
        unit.items.append(item)
        if entry:
            unit.earlier.append(entry)
    return list(units.values())


def _given_split(unit: _Unit, notes: list[Note]) -> str | None:
    """Where the data spreads a unit over several splits, the most held out."""
    examples = {item.split: item.id for item in unit.items if item.split}
    split = max(examples, key=SPLITS.index, default=None)
    if len(examples) > 1:
        named = " and ".join(f"{name} ({where})" for where, name in examples.items())
        kinship = "are copies" if unit.key == unit.items[0].digest else f"are of the {unit.key}"
        notes.append(Note(f"{named} {kinship}, so are used only in {split}.", doubt=True))
    return split


def _draw(units: Sequence[_Unit], missing: Sequence[str], seed: int) -> None:
    """Split `units`, which are in the order of their lots."""
    share = min(_SHARE, _MOST / sum(len({item.digest for item in unit.items}) for unit in units))
    for unit in units:
        drawn = lot(unit.key, seed)
        if unit.trained:
            wanted = "train"
        elif unit.earlier:
            wanted = max((entry.split for entry in unit.earlier), key=SPLITS.index)
        else:
            wanted = "val" if drawn <= share else "test" if drawn > 1 - share else "train"
        unit.split = wanted if wanted in missing else "train"

    # With few pictures, chance can leave a split empty.
    fresh = [unit for unit in units if not unit.trained]
    _fill("train", fresh[::-1], units)
    if "val" in missing:
        _fill("val", fresh, units)
        if all(unit.split != "val" for unit in units):
            # The parent saw them all, yet an epoch must be chosen.
            count = min(math.ceil(share * len(units)), len(units) - 1)
            for unit in units[:count]:
                unit.split = "val"
    if "test" in missing:
        _fill("test", fresh[::-1], units)


def _fill(split: str, candidates: Sequence[_Unit], units: Sequence[_Unit]) -> None:
    """If `split` is empty, give it the first candidate that its own split can spare."""
    sizes = Counter(unit.split for unit in units)
    spare = [unit for unit in candidates if sizes[unit.split] > 1 or unit.split == "test"]
    if spare and not sizes[split]:
        spare[0].split = split


def _origin(free: Sequence[_Unit], missing: Sequence[str], seed: int) -> Note:
    if not missing:
        return Note("Split: the pictures that the data puts in none are for training")
    by = "group" if any(item.groups for unit in free for item in unit.items) else "picture"
    text = f"Split: {' and '.join(missing)} drawn at random by {by}, with --split-seed {seed}"
    if known := sum(len(unit.earlier) for unit in free):
        text += f"; {known:,} pictures stay where --init-from's run had them"
    return Note(text)
