"""What a run needs to go on: its model as it is now, the learner's state, and how far it has come."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from attncli.base.errors import UserError
from attncli.data.corpus import Corpus
from attncli.model.captioner import Captioner
from attncli.store import format1
from attncli.store.models import blueprint_of, load_model, rebuild
from attncli.store.runs import CHECKPOINT, WEIGHTS, Run
from attncli.store.tensors import Stored, load_tensors, prefixed, save_tensors, under
from attncli.text.lower_case import LowerCase
from attncli.text.tokenizers import Tokenizer


@dataclass
class Progress:
    """Batches and random numbers follow from this and the seed."""

    data: dict[str, str]  # the corpus's fingerprint
    phase: int = 0
    epoch: int = 0  # within the phase
    step: int = 0  # within the epoch
    total: float = 0.0  # of the epoch's measure so far
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)

    @property
    def begun(self) -> bool:
        return bool(self.step or self.history)

    @property
    def best(self) -> dict[str, Any]:
        """The epoch with the best validation scores on the captions as written; of equals, the latest.

        The reward of a run that chose its own comes first, and only self-critical epochs have one.
        """
        ranking = "validation_reward", "cider_as_written", "exact_match", "epoch"
        return max(self.history, key=lambda record: [record.get(name, -math.inf) for name in ranking])


@dataclass
class Checkpoint:
    model: Captioner
    progress: Progress
    learner: dict[str, Tensor] = field(default_factory=dict)  # empty until the phase has one


def fingerprint(pictures: Corpus, texts: Corpus) -> dict[str, str]:
    return pictures.fingerprint() | {"text": texts.fingerprint()["captions"]}


def save_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    tensors = prefixed("model/", checkpoint.model.own_tensors()) | prefixed("learner/", checkpoint.learner)
    notes = {"blueprint": blueprint_of(checkpoint.model), "progress": asdict(checkpoint.progress)}
    save_tensors(folder / CHECKPOINT, tensors, notes)


def load_checkpoint(
    folder: Path, corpus: Corpus, texts: Corpus, build: Callable[[Tokenizer], Captioner]
) -> Checkpoint:
    """Format 1's has no blueprint, so for one from the first epoch `build` makes the model again."""
    stored = load_tensors(folder / CHECKPOINT)
    if stored.format == 1:
        _refuse_changes(stored.notes["data"], format1.fingerprint(corpus), folder)
        model = load_model(folder) if (folder / WEIGHTS).exists() else build(LowerCase())
        return _from_format1(stored, _trainable(model, folder), corpus, Run(folder).config)
    progress = Progress(**stored.notes["progress"])
    _refuse_changes(progress.data, fingerprint(corpus, texts), folder)
    model = rebuild(stored.notes["blueprint"], under("model/", stored.tensors), folder)
    return Checkpoint(_trainable(model, folder), progress, under("learner/", stored.tensors))


def _from_format1(stored: Stored, model: Captioner, corpus: Corpus, config: dict[str, Any]) -> Checkpoint:
    progress = Progress(**stored.notes)
    progress.data, progress.history = corpus.fingerprint(), format1.history(progress.history)
    model.load_state_dict(format1.renamed(under("live/", stored.tensors)), strict=False)
    decays = progress.phase == 0 and config["weight_decay"] > 0
    return Checkpoint(model, progress, format1.learner_state(stored.tensors, model, decays))


def _trainable(model: Captioner, folder: Path) -> Captioner:
    if Run(folder).config.get("fine_tune") and model.vision.pretrained:
        model.vision.unfreeze_top()
    return model


def _refuse_changes(then: dict[str, str], now: dict[str, str], folder: Path) -> None:
    if changed := [part for part in then if then[part] != now[part]]:
        raise UserError(
            f"Cannot resume {folder}: the data's {changed[0]} changed since it began. Restore the data, or "
            f"start a new run from this one with --init-from {folder}."
        )
