"""Which pictures a model is scored on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from attncli.base import terminal
from attncli.base.errors import UserError, unknown
from attncli.data.corpus import SPLITS, Corpus, Item
from attncli.data.split_record import SplitRecord
from attncli.data.splits import assign_splits
from attncli.scoring.metrics import PREFIX
from attncli.store import runs
from attncli.training.reports import say_notes
from attncli.training.settings import Settings
from attncli.training.sources import read_corpus, split_record

_NAMED = 20


def pictures_to_score(folders: Sequence[Path], split: str | None, given: dict[str, Any]) -> Corpus:
    """A split of the first model's own data, or of the data that the `given` settings name.

    By default that is the test split; of other data that has no split, it is all.
    """
    corpus, split_seed = read_data(folders[0], given)
    return chosen_split(corpus, folders, split, split_seed)


def read_data(folder: Path | None, given: dict[str, Any]) -> tuple[Corpus, int]:
    """The `given` data, or else that of the model in `folder`; and the seed that would split it."""
    settings = _data_settings(folder, given)
    corpus = read_corpus(settings)
    terminal.say(f"Data: {len(corpus.items):,} images")
    say_notes(corpus.notes)
    if corpus.problems:
        lines = (f"  {origin}: {reason}" for origin, reason in corpus.problems)
        terminal.warn(f"Left out ({len(corpus.problems):,}):", *lines)
    return corpus, settings.split_seed


def chosen_split(corpus: Corpus, folders: Sequence[Path], split: str | None, split_seed: int) -> Corpus:
    """As the first of the models split it, if it did."""
    if split not in (None, "all", *SPLITS):
        raise unknown("split", str(split), ["all", *SPLITS])
    records = [split_record(folder, corpus) for folder in folders]
    split = _settle_split(corpus, records[0] if records else None, split, split_seed)
    items = corpus.items if split == "all" else corpus.split(split)
    if not items:
        raise UserError(f"The data has no {split} split. Try --split {'all' if split == 'val' else 'val'}.")
    which = "all of the data" if split == "all" else f"the {split} split"
    terminal.say(f"Scoring {which}: {len(items):,} images.")
    chosen = replace(corpus, items=items, problems=[], lost=0)
    for folder, record in zip(folders, records, strict=True):
        _name_trained(chosen, folder, record)
    return chosen


def _data_settings(folder: Path | None, given: dict[str, Any]) -> Settings:
    saved = runs.Run(folder).config if folder and (folder / runs.CONFIG).exists() else {}
    if not (saved or given.get("data") or given.get("dataset")):
        raise UserError(
            "This model does not say what data it was trained on. Add --data PATH or --model RUN."
        )
    options = {key: v for key, v in given.get("options", {}).items() if not key.startswith(PREFIX)}
    settings = Settings.of(given | {"options": options}, saved)
    if not settings.has_pictures:
        raise UserError("This model was trained on text alone. Add --data PATH.")
    return settings


def _settle_split(corpus: Corpus, record: SplitRecord | None, split: str | None, seed: int) -> str:
    """Give the items their splits, and return the one to score."""
    if record and record.is_of(corpus):
        _follow_record(corpus, record)
    elif split == "all" or (split is None and not any(item.split for item in corpus.items)):
        return "all"
    else:
        corpus.notes = []
        assign_splits(corpus, seed, record)
        say_notes(corpus.notes)
    return split or "test"


def _follow_record(corpus: Corpus, record: SplitRecord) -> None:
    """A picture that came later has only the split that the data gives it."""
    later: list[Item] = []
    for item, entry in zip(corpus.items, record.look_up(corpus), strict=True):
        if entry:
            item.split = entry.split
        elif not item.split:
            later.append(item)
    if later:
        terminal.say(f"{len(later):,} images came after the run and are in no split, such as {later[0].id}.")


def _name_trained(corpus: Corpus, folder: Path, record: SplitRecord | None) -> None:
    if record is None:
        terminal.warn(f"{folder} has no {runs.SPLIT}, so it may have been trained on these pictures.")
        return
    entries = zip(corpus.items, record.look_up(corpus), strict=True)
    if names := [item.id for item, entry in entries if entry and entry.trained]:
        more = [f"  and {len(names) - _NAMED:,} more"] if len(names) > _NAMED else []
        terminal.warn(
            f"Warning: {folder} was trained on {len(names):,} of these {len(corpus.items):,} pictures, "
            "which flatters its scores:",
            *(f"  {name}" for name in names[:_NAMED]),
            *more,
        )
