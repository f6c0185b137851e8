"""The data that settings name, and what an earlier run did with it."""

import copy
from dataclasses import replace
from pathlib import Path

from attncli import registry
from attncli.base.records import Note, Source
from attncli.data.corpus import Corpus, combined, load_corpus, load_uncaptioned
from attncli.data.formats import choose_dataset
from attncli.data.split_record import SplitRecord
from attncli.store import format1, runs
from attncli.store.splits import load_split
from attncli.training.settings import Settings

_UNCAPTIONED = 1500  # pictures are enough to tell what they are like


def with_dataset(settings: Settings) -> Settings:
    """The settings with the data's format recognised."""
    return replace(settings, dataset=choose_dataset(settings.dataset, settings.data))


def read_corpus(settings: Settings) -> Corpus:
    """--images, --dataset and its options are for the first --data; the others must be recognised."""
    if not settings.has_pictures:
        return load_uncaptioned(settings.images, _UNCAPTIONED) if settings.images else Corpus(Source())
    first = load_corpus(with_dataset(settings).spec("dataset"), Source(settings.data, settings.images))
    others = []
    for path in settings.more_data:
        name = choose_dataset(None, path)
        others.append(load_corpus(registry.choose("dataset", name), Source(path)))
        others[-1].notes.insert(0, Note(f"And {path} ({name}), {len(others[-1].items):,} of these images:"))
    return combined(first, *others)


def split_record(folder: Path, at_hand: Corpus) -> SplitRecord | None:
    """What the run in `folder` trained on and held out, if that can be known.

    A run of format 1 kept no record, so its split is drawn again from its data, which may be `at_hand`.
    """
    if record := load_split(folder):
        return record
    if not (folder / runs.CONFIG).exists():
        return None
    settings = Settings.of({}, runs.Run(folder).config)
    if settings.data and not settings.data.exists():
        return None
    if settings.data == at_hand.source.path:
        corpus = replace(at_hand, items=[copy.copy(item) for item in at_hand.items])
    else:
        corpus = read_corpus(settings)
    format1.assign_splits(corpus, settings.split_seed)
    return SplitRecord.of(corpus)
