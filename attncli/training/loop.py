"""Epochs: step, validate, keep the best model, and save enough to resume."""

import json
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.optim.swa_utils import update_bn

from attncli import runs
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.base.files import write_atomically, write_json
from attncli.base.prefetch import chunks, prefetch
from attncli.data.batches import plan_epoch
from attncli.data.corpus import Corpus
from attncli.data.text import detokenize
from attncli.evaluation import caption_items
from attncli.metrics.scores import Scores
from attncli.model.features import Pixels
from attncli.model.network import Network
from attncli.model.saved import load_tensors, save_model, save_tensors
from attncli.training.distributed import Group
from attncli.training.phases import SelfCritical, Supervised
from attncli.training.settings import Settings

SAVE_SECONDS = 60.0
MAX_VALIDATION = 2000  # images decoded after each epoch
_NORM_SAMPLE = 2000  # training images


class Stopped(KeyboardInterrupt):
    """Training was asked to stop, and has saved."""


@dataclass
class Position:
    """How far a run has come. Batches and random numbers follow from it and the seed."""

    data: dict[str, str]  # the corpus's fingerprint
    phase: int = 0
    epoch: int = 0  # within the phase
    step: int = 0  # within the epoch
    total: float = 0.0  # of the epoch's measure so far
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)

    @property
    def best(self) -> dict[str, Any]:
        """The latest of the epochs with the highest validation CIDEr."""
        return max(reversed(self.history), key=lambda record: record["cider"])


@dataclass
class Trainer:
    folder: Path
    settings: Settings
    network: Network
    corpus: Corpus
    inputs: Pixels
    runtime: Runtime
    group: Group
    position: Position
    saved: dict[str, torch.Tensor] | None = None  # the learner's state, on resuming

    def fit(self) -> None:
        self._started = time.monotonic() - self.position.seconds
        self._saved_at = time.monotonic()
        kinds = [Supervised, SelfCritical][: 1 + bool(self.settings.scst_epochs)]
        with _stop_requests() as self._stop:
            while self.position.phase < len(kinds):
                self._run_phase(kinds[self.position.phase])
                self.position.phase, self.position.epoch, self.saved = self.position.phase + 1, 0, None
        if self.group.leads:
            result = {
                "model": self.network.name,
                "parameters": self.network.size,
                "seconds": self.position.seconds,
            }
            write_json(self.folder / runs.RESULT, result | {"best": self.position.best})
            (self.folder / runs.STATE).unlink(missing_ok=True)
        self.group.gather(None)  # the run is whole before any rank returns it

    def _run_phase(self, kind: type[Supervised]) -> None:
        at, resumed = self.position, self.saved
        if at.history and not resumed:  # a later phase starts from the best model so far
            self.group.gather(None)
            self.network.load_state_dict(load_tensors(self.folder / runs.WEIGHTS)[0], strict=False)
        phase = kind(self.network, self.corpus.split("train"), self.settings, self.runtime, self.group)
        if resumed:
            phase.learner.restore(resumed)
        elif at.history:
            self._save_state(phase)  # before this phase can replace the model that it started from
        while at.epoch < phase.epochs:
            if at.epoch and min(at.epoch, len(at.history) - at.best["epoch"]) >= (
                self.settings.patience or 0
            ):
                terminal.say(f"Stopping early: no better CIDEr since epoch {at.best['epoch']}.")
                break
            measure = self._run_epoch(phase)
            self._validate(phase, measure)
            at.epoch, at.step, at.total = at.epoch + 1, 0, 0.0
            self._save_state(phase)

    def _run_epoch(self, phase: Supervised) -> float:
        at, settings = self.position, self.settings
        batches = plan_epoch(phase.rows, settings.batch_size or 1, settings.seed, len(at.history))
        left = batches[at.step :]
        total = torch.full((), at.total, device=self.runtime.device)

        def fetch(step: int) -> torch.Tensor:
            items = [phase.items[row.image] for row in phase.own_rows(batches[step])]
            return self.inputs.fetch(items, seed=(settings.seed, len(at.history), step, self.group.rank))

        loading = prefetch(fetch, range(at.step, len(batches)))
        with terminal.progress(f"Epoch {len(at.history) + 1}", sum(map(len, left))) as advance:
            for batch, fetched in zip(left, loading, strict=True):
                number = at.epoch * len(batches) + at.step
                torch.manual_seed(hash((settings.seed, at.phase, number, self.group.rank)) % 2**32)
                total += phase.step(batch, self.inputs.deliver(fetched), number, phase.epochs * len(batches))
                at.step += 1
                advance(len(batch))
                stop = any(self.group.gather(self._stop.is_set()))
                if stop or time.monotonic() - self._saved_at > SAVE_SECONDS:
                    at.total = total.item()
                    self._save_state(phase)
                if stop:
                    raise Stopped(f"Stopped and saved. Continue with: attn train --resume {self.folder}")
        at.total = total.item()
        self._refuse_non_finite(phase)
        return at.total / len(batches)

    def _validate(self, phase: Supervised, measure: float) -> None:
        at, network, group = self.position, self.network, self.group
        items = self.corpus.split("val")
        items = items[:: math.ceil(len(items) / MAX_VALIDATION)]
        with phase.learner.averaged():
            if not network.vision.pretrained:
                self._settle_batch_norm(phase)
            captions = group.unshare(
                caption_items([network], [self.inputs], group.share(items), network.decoding())
            )
            scores = Scores(captions, [item.captions for item in items]).summary()
            record = {"epoch": len(at.history) + 1, "phase": phase.name, phase.measure: measure, **scores}
            at.history.append(record | {"seconds": time.monotonic() - self._started})
            best = at.best["epoch"] == record["epoch"]
            if best and group.leads:
                save_model(network, self.folder, self.settings.half)
        later = (self.settings.scst_epochs or 0) * (at.phase == 0)
        planned = len(at.history) + phase.epochs - at.epoch - 1 + later
        terminal.say(
            f"Epoch {record['epoch']}/{planned}  {phase.measure} {measure:.3f}  "
            f"BLEU-4 {scores['bleu4']:.1f}  CIDEr {scores['cider']:.1f}  exact {scores['exact_match']:.1f}  "
            f"{at.history[-1]['seconds']:.0f} s{'  (best, saved)' * best}",
            *(
                f"    {item.id}: {detokenize(words)}"
                for item, words in zip(items[:3], captions, strict=False)
            ),
        )
        if group.leads:
            write_atomically(self.folder / runs.HISTORY, "".join(json.dumps(r) + "\n" for r in at.history))
            if self.settings.tensorboard:
                _log_to_tensorboard(self.folder, at.history[-1])

    def _settle_batch_norm(self, phase: Supervised) -> None:
        """Averaged weights need BatchNorm statistics of their own."""
        sample = phase.items[:: math.ceil(len(phase.items) / _NORM_SAMPLE)]
        batches = chunks(sample, max(self.settings.batch_size or 1, 32))
        with self.runtime.compute():
            update_bn(
                (self.inputs.deliver(self.inputs.fetch(batch)) for batch in batches), self.network.vision
            )

    def _save_state(self, phase: Supervised) -> None:
        self._refuse_non_finite(phase)
        self._saved_at = time.monotonic()
        self.position.seconds = self._saved_at - self._started
        if self.group.leads:
            save_tensors(self.folder / runs.STATE, phase.learner.state(), asdict(self.position))

    def _refuse_non_finite(self, phase: Supervised) -> None:
        if not (math.isfinite(self.position.total) and phase.learner.is_finite()):
            kept = f" The best model so far is safe in {self.folder}." if self.position.history else ""
            raise UserError(f"The loss is no longer finite. Train again with a lower --lr.{kept}")


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a request that the loop honours between steps."""
    request = threading.Event()
    numbers = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
    before = {number: signal.signal(number, lambda *_: request.set()) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _log_to_tensorboard(folder: Path, record: dict[str, Any]) -> None:
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder / "tensorboard")) as writer:
        for name, value in record.items():
            if isinstance(value, float):
                writer.add_scalar(name, value, record["epoch"])
