"""From settings, or from a stopped run, to a trainer that is ready for the loop."""

import importlib.util
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch

from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.base.files import remove_partials, write_json
from attncli.base.prefetch import chunks
from attncli.base.records import Note
from attncli.data.corpus import SPLITS, Corpus, Item
from attncli.data.split_record import SplitRecord
from attncli.data.splits import assign_splits
from attncli.features.feeds import Feed, feed_for
from attncli.model.captioner import Captioner
from attncli.store import format1, runs
from attncli.store.checkpoints import Checkpoint, Progress, load_checkpoint, save_checkpoint
from attncli.store.splits import load_split, save_split
from attncli.text.as_written import AsWritten
from attncli.text.tokenizers import Tokenizer
from attncli.training import reports
from attncli.training.building import new_model, with_parent
from attncli.training.distributed import Group, joined
from attncli.training.examples import Examples
from attncli.training.loop import Trainer
from attncli.training.settings import Settings
from attncli.training.sources import read_corpus, split_record, with_dataset
from attncli.training.validation import Validator

_SCALE_SAMPLE = 256  # pictures whose features set each channel's scale


class _Plan(NamedTuple):
    """All that is known of a run before its pictures are encoded."""

    settings: Settings
    corpus: Corpus
    record: SplitRecord
    examples: Examples
    start: Checkpoint


def run_training(settings: Settings, out: Path | None, resume: bool = False) -> runs.Run:
    """Train into the folder `out`, or a new one under `runs/`."""
    if out and not resume:
        runs.check_free(out)
    if settings.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise UserError("--tensorboard needs TensorBoard: pip install tensorboard")
    runtime = Runtime.choose(settings.device, settings.precision, settings.compile)
    with joined(runtime) as group:
        plan = _resumed(settings, out) if out and resume else _fresh(settings)
        model = plan.start.model.place(runtime)
        reports.say_data(plan.corpus, str(plan.settings.dataset))
        reports.say_model(model, plan.examples, runtime)
        folder = out if out and resume else _claim_folder(out, model, group)
        terminal.say(f"Run: {folder}")
        if group.leads:
            _write_down(plan, folder)
        _trainer(plan, folder, runtime, group).fit()
    return runs.Run(folder)


def _fresh(settings: Settings) -> _Plan:
    settings, parent = with_parent(settings)
    specs = [settings.spec(kind) for kind in ("encoder", "attention", "decoder")]  # a typo should not wait
    settings = with_dataset(settings)
    corpus = read_corpus(settings)
    inherited = split_record(runs.find_model(settings.init_from), corpus) if settings.init_from else None
    assign_splits(corpus, settings.split_seed, inherited)

    items = _training_items(corpus)
    tokenizer = AsWritten.learn(caption for item in items for caption in item.captions)
    examples = Examples.of(items, tokenizer)
    settings = settings.with_specs(*specs, settings.spec("dataset"))
    settings = settings.sized_for(len(items), len(examples.captions))
    start = Checkpoint(new_model(settings, examples, tokenizer, parent), Progress(corpus.fingerprint()))
    return _Plan(settings, corpus, SplitRecord.of(corpus, inherited), examples, start)


def _resumed(settings: Settings, folder: Path) -> _Plan:
    if not (folder / runs.CHECKPOINT).exists():
        if (folder / runs.WEIGHTS).exists():
            raise UserError(
                f"Cannot resume {folder}: its {runs.CHECKPOINT} is gone. Its best model still works, and "
                f"`attn train --config {folder} --init-from {folder}` trains on from it in a new run."
            )
        return _fresh(settings)
    corpus = read_corpus(settings)
    record = _restore_split(corpus, folder, settings.split_seed)

    def build(tokenizer: Tokenizer) -> Captioner:
        examples = Examples.of(_training_items(corpus), tokenizer)
        return new_model(settings, examples, tokenizer, with_parent(settings)[1])

    start = load_checkpoint(folder, corpus, build)
    return _Plan(settings, corpus, record, Examples.of(_training_items(corpus), start.model.tokenizer), start)


def _restore_split(corpus: Corpus, folder: Path, seed: int) -> SplitRecord:
    record = load_split(folder)
    if record is None:
        format1.assign_splits(corpus, seed)
        return SplitRecord.of(corpus)
    for item, entry in zip(corpus.items, record.pictures, strict=False):  # other pictures are refused later
        item.split = entry.split
    corpus.notes.append(Note(f"Split: as {folder / runs.SPLIT} records it"))
    return record


def _training_items(corpus: Corpus) -> list[Item]:
    if not (corpus.split("train") and corpus.split("val")):
        counts = ", ".join(f"{len(corpus.split(name))} {name}" for name in SPLITS)
        raise UserError(
            f"Training needs different pictures to train and to validate on; the data has {counts}.",
            *(f"  {note.text}" for note in corpus.notes[:5] if note.doubt),
        )
    return corpus.split("train")


def _claim_folder(out: Path | None, model: Captioner, group: Group) -> Path:
    group.wait()  # every process has seen that the folder is free
    folder = runs.create(out, model.name.replace(" + ", "-")) if group.leads else Path()
    return group.gather(folder)[0]


def _write_down(plan: _Plan, folder: Path) -> None:
    """From here on the run can be resumed, even without the run that it started from."""
    remove_partials(folder)
    if not (folder / runs.CONFIG).exists():
        write_json(folder / runs.CONFIG, asdict(plan.settings))
    save_split(plan.record, folder)
    if not (folder / runs.CHECKPOINT).exists():
        save_checkpoint(plan.start, folder)


def _trainer(plan: _Plan, folder: Path, runtime: Runtime, group: Group) -> Trainer:
    model, corpus = plan.start.model, plan.corpus
    feed = feed_for(model.vision, runtime)
    _encode(corpus, feed, group)
    if group.leads:
        reports.write_problems(folder, corpus.problems)
    examples = plan.examples.only(_training_items(corpus))
    if model.vision.pretrained and not plan.settings.init_from and not plan.start.progress.begun:
        sample = examples.items[:: max(1, len(examples.items) // _SCALE_SAMPLE)][:_SCALE_SAMPLE]
        model.projector.standardise(torch.cat(list(feed.features(model.vision, chunks(sample, 32)))))
    validator = Validator(corpus.split("val"), model.tokenizer, feed, runtime, group)
    return Trainer(folder, plan.settings, plan.start, examples, feed, validator, runtime, group)


def _encode(corpus: Corpus, feed: Feed, group: Group) -> None:
    """Make the feed ready for training and validation, and set aside the pictures that turn out damaged."""

    def used() -> list[Item]:
        return [item for item in corpus.items if item.split != "test"]

    known = len(corpus.problems)
    for failures in group.gather(feed.prepare(group.share(used()))):
        corpus.drop(failures)
    if group.leads:
        reports.warn_of(corpus.problems[known:])
    if group.size > 1:
        feed.prepare(used())  # what processes on other machines encoded, if the cache is not shared
    feed.hold(used())
