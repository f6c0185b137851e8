"""What training tells the user, and writes into the run for them."""

import io
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.files import write_atomically, write_json
from attncli.base.records import Note, Problem
from attncli.data.corpus import SPLITS, Corpus, Item
from attncli.data.pictures import ARRAYS, load_picture
from attncli.model.captioner import Captioner
from attncli.scoring.scores import shown, warn_if_constant
from attncli.store import runs
from attncli.store.checkpoints import Progress
from attncli.text.pieces import tidy
from attncli.text.vocabulary import UNKNOWN
from attncli.training.examples import Examples
from attncli.training.validation import Validator

_LINES_SHOWN = 20
_CAPTIONS_SHOWN = 3


def say_data(pictures: Corpus, texts: Corpus, dataset: str | None) -> None:
    """What was read, and how."""
    if dataset:
        splits = ", ".join(f"{len(pictures.split(name)):,} {name}" for name in SPLITS)
        _say_corpus(f"Data ({dataset}): {len(pictures.items):,} images ({splits}),", pictures)
    elif pictures.items:
        terminal.say(f"Pictures without captions: {len(pictures.items):,}")
    if texts.items:
        held_out = f" ({len(texts.split('val')):,} val)" if texts.split("val") else ""
        _say_corpus(f"Text: {len(texts.items):,} examples{held_out},", texts)
    warn_of(pictures.problems + texts.problems)


def _say_corpus(heading: str, corpus: Corpus) -> None:
    terminal.say(f"{heading} {sum(len(item.captions) for item in corpus.items):,} captions")
    say_notes(corpus.notes)
    for item in corpus.items[0], corpus.items[len(corpus.items) // 2]:
        terminal.say(f"  {item.id}: {tidy(item.captions[0])}")


def say_notes(notes: Sequence[Note]) -> None:
    doubts = [note.text for note in notes if note.doubt]
    if facts := [f"  {note.text}" for note in notes if not note.doubt]:
        terminal.say(*facts)
    for text in doubts[:_LINES_SHOWN]:
        terminal.warn(f"  {text}")
    if len(doubts) > _LINES_SHOWN:
        terminal.warn(f"  and {len(doubts) - _LINES_SHOWN:,} more such warnings")


def say_model(model: Captioner, examples: Examples, runtime: Runtime) -> None:
    ids = model.vocabulary.encode(itertools.chain.from_iterable(examples.captions))
    trained = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    terminal.say(
        f"Vocabulary: {len(model.vocabulary.learnt):,} words and marks; "
        f"{ids.count(UNKNOWN) / len(ids):.1%} of the training text is unknown",
        f"Model: {model.name}, {trained:,} weights to train, on {runtime}",
    )


def warn_of(problems: Sequence[Problem]) -> None:
    if problems:
        terminal.warn(
            f"Left out ({len(problems):,}; the run's {runs.PROBLEMS} lists them all):",
            *(f"  {origin}: {reason}" for origin, reason in problems[:_LINES_SHOWN]),
        )


def write_problems(folder: Path, problems: Sequence[Problem]) -> None:
    if problems:
        lines = (terminal.printable(f"{origin}: {reason}") + "\n" for origin, reason in problems)
        write_atomically(folder / runs.PROBLEMS, "".join(lines))


def say_epoch(progress: Progress, planned: int, measure: str, samples: Iterable[tuple[Item, str]]) -> None:
    record = progress.history[-1]
    parts = [
        f"Epoch {record['epoch']}/{planned}",
        f"{measure} {record[measure]:.3f}",
        f"BLEU-4 {shown(record['bleu4'])}",
        f"CIDEr {shown(record['cider'])}",
        f"exact {shown(record['exact_match'])}",
        f"{record['seconds']:.0f} s",
    ]
    if "validation_reward" in record:
        parts.insert(2, f"on validation {shown(record['validation_reward'])}")
    if progress.best is record:
        parts.append("(best, saved)")
    first = itertools.islice(samples, _CAPTIONS_SHOWN)
    terminal.say("  ".join(parts), *(f"    {item.id}: {caption}" for item, caption in first))


def log_epoch(folder: Path, progress: Progress, tensorboard: bool) -> None:
    write_atomically(folder / runs.HISTORY, "".join(json.dumps(record) + "\n" for record in progress.history))
    if tensorboard:
        from torch.utils.tensorboard import SummaryWriter

        record = progress.history[-1]
        with SummaryWriter(str(folder / "tensorboard")) as writer:
            for name, value in record.items():
                if isinstance(value, float):
                    writer.add_scalar(name, value, record["epoch"])


def write_result(
    folder: Path, model: Captioner, progress: Progress, validator: Validator, example: Item | None
) -> None:
    """This marks the run as finished."""
    warn_if_constant(progress.best)
    result: dict[str, Any] = {
        "model": model.name,
        "parameters": model.size,
        "seconds": progress.seconds,
        "best": progress.best,
        "constant": validator.references.best_constant(),
        "example": example and _as_file(example, folder),
    }
    write_json(folder / runs.RESULT, result)
    (folder / runs.CHECKPOINT).unlink(missing_ok=True)


def _as_file(item: Item, folder: Path) -> Path:
    """A picture to try the model on. A generated one is saved into the run."""
    if isinstance(item.image, Path):
        return item.image
    file, content = folder / runs.EXAMPLE, io.BytesIO()
    if isinstance(arrays := item.image(), Mapping):
        file = file.with_suffix(ARRAYS)
        np.savez(content, **arrays)
    else:
        load_picture(item.image).save(content, "PNG")
    write_atomically(file, content.getvalue())
    return file
