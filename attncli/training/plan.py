"""All that is known of a run before anything is encoded: for a new run, or for one that is resumed."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from attncli import registry
from attncli.base.errors import UserError
from attncli.base.records import Note
from attncli.data.corpus import SPLITS, Corpus, Item
from attncli.data.split_record import SplitRecord
from attncli.data.splits import assign_splits
from attncli.data.text_splits import split_alone, split_beside
from attncli.data.texts import load_texts
from attncli.model.captioner import Captioner
from attncli.registry.options import former_defaults
from attncli.store import format1, runs
from attncli.store.checkpoints import Checkpoint, Progress, fingerprint, load_checkpoint
from attncli.store.splits import load_split
from attncli.text.tokenizers import Tokenizer
from attncli.training.building import new_model, new_tokenizer, with_parent
from attncli.training.examples import Examples
from attncli.training.settings import Settings
from attncli.training.sources import read_corpus, split_record, with_dataset


class Plan(NamedTuple):
    settings: Settings
    pictures: Corpus  # beside --text alone, those of --images, which have no captions
    texts: Corpus
    record: SplitRecord
    examples: Examples
    start: Checkpoint


def new_plan(settings: Settings) -> Plan:
    settings, parent = with_parent(settings)
    specs = [settings.spec(kind) for kind in ("encoder", "attention", "decoder")]  # a typo should not wait
    if settings.reward:
        specs.append(settings.spec("metric"))
        specs[-1].build()  # nor should a file that it lacks
    if settings.has_pictures:
        settings = with_dataset(settings)
        specs.append(settings.spec("dataset"))
    pictures = read_corpus(settings)
    inherited = split_record(runs.find_model(settings.init_from), pictures) if settings.init_from else None
    if settings.has_pictures:
        assign_splits(pictures, settings.split_seed, inherited)
    texts = _texts(settings, pictures)

    items = _examples_in(pictures, texts, settings)
    tokenizer = new_tokenizer(settings, (caption for item in items for caption in item.captions))
    examples = Examples.of(items, tokenizer)
    model = new_model(settings, examples, tokenizer, parent)
    settings = settings.with_specs(*specs, *model.specs)  # a pretrained decoder settles options of its own
    settings = settings.sized_for(
        len(items), len(examples.captions), bool(model.language.decoder.pretrained_words)
    )
    record = SplitRecord.of(pictures if settings.has_pictures else replace(pictures, items=[]), inherited)
    return Plan(
        settings, pictures, texts, record, examples, Checkpoint(model, Progress(fingerprint(pictures, texts)))
    )


def resumed_plan(settings: Settings, folder: Path) -> Plan:
    if not (folder / runs.CHECKPOINT).exists():
        if (folder / runs.WEIGHTS).exists():
            raise UserError(
                f"Cannot resume {folder}: its {runs.CHECKPOINT} is gone. Its best model still works, and "
                f"`attn train --config {folder} --init-from {folder}` trains on from it in a new run."
            )
        return new_plan(settings)
    pictures = read_corpus(settings)
    record = _restore_split(pictures, folder, settings.split_seed)
    texts = _texts(settings, pictures)

    def examples_for(tokenizer: Tokenizer) -> Examples:
        return Examples.of(_examples_in(pictures, texts, settings), tokenizer)

    def build(tokenizer: Tokenizer) -> Captioner:
        former = former_defaults(registry.find("decoder", settings.decoder))
        stored = replace(settings, options={f"decoder.{k}": v for k, v in former.items()} | settings.options)
        return new_model(stored, examples_for(tokenizer), tokenizer, with_parent(stored)[1])

    start = load_checkpoint(folder, pictures, texts, build)
    return Plan(settings, pictures, texts, record, examples_for(start.model.tokenizer), start)


def training_items(corpus: Corpus) -> list[Item]:
    if not (corpus.split("train") and corpus.split("val")):
        counts = ", ".join(f"{len(corpus.split(name))} {name}" for name in SPLITS)
        raise UserError(
            f"Training needs different examples to train and to validate on; the data has {counts}.",
            *[f"  {note.text}" for note in corpus.notes if note.doubt][:5],
        )
    return corpus.split("train")


def _texts(settings: Settings, pictures: Corpus) -> Corpus:
    texts = load_texts(settings.text)
    if not settings.has_pictures:
        split_alone(texts, settings.split_seed)
    elif texts.items:
        split_beside(texts, pictures)
    return texts


def _examples_in(pictures: Corpus, texts: Corpus, settings: Settings) -> list[Item]:
    return training_items(pictures) + texts.split("train") if settings.has_pictures else training_items(texts)


def _restore_split(pictures: Corpus, folder: Path, seed: int) -> SplitRecord:
    record = load_split(folder)
    if record is None:
        format1.assign_splits(pictures, seed)
        return SplitRecord.of(pictures)
    for item, entry in zip(pictures.items, record.pictures, strict=False):  # other pictures are refused later
        item.split = entry.split
    pictures.notes.append(Note(f"Split: as {folder / runs.SPLIT} records it"))
    return record
