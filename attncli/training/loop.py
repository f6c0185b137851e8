"""Epochs: step, validate, keep the best model, and save enough to resume."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import torch

from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.base.prefetch import prefetch
from attncli.data.batches import Row
from attncli.store.checkpoints import Checkpoint, save_checkpoint
from attncli.store.models import load_weights, save_model
from attncli.training import reports
from attncli.training.distributed import Group
from attncli.training.lessons import Batch, Lesson, plan_batches
from attncli.training.phases import Phase, SelfCritical, Step, Supervised
from attncli.training.rewards import AsWrittenReward, MetricReward
from attncli.training.settings import Settings
from attncli.training.signals import Stopped, stop_requests
from attncli.training.validation import Validator

SAVE_SECONDS = 60.0


class Trainer:
    def __init__(
        self,
        folder: Path,
        settings: Settings,
        start: Checkpoint,
        lessons: Sequence[Sequence[Lesson]],
        validator: Validator,
        runtime: Runtime,
        group: Group,
    ) -> None:
        self.folder, self.settings, self.runtime, self.group = folder, settings, runtime, group
        self._lessons_by_phase, self.validator = lessons, validator
        self.model, self.progress, self._resumed_state = start.model, start.progress, start.learner
        self._saved_at = time.monotonic()
        self._started_at = self._saved_at - self.progress.seconds
        self._reward = self._validation_reward = None
        if settings.reward:  # made now, so that a metric which refuses the data costs no epoch
            items = [item for lesson in lessons[-1] for item in lesson.examples.items]
            self._reward = MetricReward(self.model, items, settings.spec("metric"))
            self._validation_reward = MetricReward(self.model, validator.items, settings.spec("metric"))

    @property
    def lessons(self) -> Sequence[Lesson]:
        return self._lessons_by_phase[self.progress.phase]

    def fit(self) -> None:
        at, phases = self.progress, 2 if self.settings.scst_epochs else 1
        with stop_requests() as self._stop:
            while at.phase < phases:
                self._run_phase(self._enter_phase())
                at.phase, at.epoch = at.phase + 1, 0

    def _enter_phase(self) -> Phase:
        state, self._resumed_state = self._resumed_state, {}
        if self.progress.history and not state:  # a later phase starts from the best model so far
            self.group.wait()
            self.model.load_state_dict(load_weights(self.folder), strict=False)
        phase: Phase
        if self.progress.phase == 0:
            phase = Supervised(self.model, self.settings, self.runtime, self.group.size > 1)
        else:
            reward = self._reward or AsWrittenReward(self.model, [lesson.examples for lesson in self.lessons])
            phase = SelfCritical(self.model, reward, self.settings, self.runtime, self.group.size > 1)
        if state:
            phase.learner.restore(state)
        elif self.progress.history:
            self._save(phase)  # before this phase can replace the model that it started from
        return phase

    def _run_phase(self, phase: Phase) -> None:
        at = self.progress
        while at.epoch < phase.epochs:
            if self._out_of_patience():
                terminal.say(f"Stopping early: no better score since epoch {at.best['epoch']}.")
                return
            measure = self._run_epoch(phase)
            self._save(phase)  # so that an error in validation costs no epoch
            self._validate(phase, measure)
            at.epoch, at.step, at.total = at.epoch + 1, 0, 0.0
            self._save(phase)

    def _out_of_patience(self) -> bool:
        """Each phase gets `patience` epochs of its own to beat the best."""
        at, patience = self.progress, self.settings.patience or 1
        return at.epoch >= patience and len(at.history) - at.best["epoch"] >= patience

    def _run_epoch(self, phase: Phase) -> float:
        at, seed, rank = self.progress, self.settings.seed, self.group.rank
        batches = plan_batches(self.lessons, self.settings.batch_size or 1, seed, len(at.history))
        left = batches[at.step :]
        total = torch.full((), at.total, device=self.runtime.device)

        def fetch(index: int) -> torch.Tensor:
            lesson, rows = batches[index]
            items = [lesson.examples.items[row.image] for row in self._own_rows(rows)]
            return lesson.feed.fetch(items, seed=(seed, len(at.history), index, rank))

        loading = prefetch(fetch, range(at.step, len(batches)))
        with terminal.progress(
            f"Epoch {len(at.history) + 1}", sum(len(batch.rows) for batch in left)
        ) as advance:
            for batch, fetched in zip(left, loading, strict=True):
                number = at.epoch * len(batches) + at.step
                torch.manual_seed(hash((seed, at.phase, number, rank)) % 2**32)
                total += phase.learn(self._step(batch, fetched, number, phase.epochs * len(batches)))
                at.step += 1
                advance(len(batch.rows))
                self._save_if_due(phase, total)
        at.total = total.item()
        return at.total / len(batches)

    def _own_rows(self, batch: Sequence[Row]) -> Sequence[Row]:
        """A process with no share still has to step, so it takes a row that counts for nothing."""
        return self.group.share(batch) or batch[:1]

    def _step(self, batch: Batch, fetched: torch.Tensor, number: int, steps: int) -> Step:
        own = self._own_rows(batch.rows)
        items = [batch.lesson.examples.items[row.image] for row in own]
        # DistributedDataParallel takes the mean of the processes' losses, and we want their sum.
        weight = self.group.size if self.group.share(batch.rows) else 0
        return Step(batch.rows, own, items, batch.lesson.feed.deliver(fetched), weight, number, steps)

    def _validate(self, phase: Phase, measure: float) -> None:
        at, model = self.progress, phase.learner.averaged()
        if not model.vision.pretrained:
            self.validator.settle_batch_norm(
                model, self.lessons[0].examples.items, self.settings.batch_size or 1
            )
        captions = self.validator.caption(model)
        record = {"epoch": len(at.history) + 1, "phase": phase.name, phase.measure: measure}
        record |= self.validator.score(captions) | {"seconds": time.monotonic() - self._started_at}
        if self._validation_reward and isinstance(phase, SelfCritical):
            record["validation_reward"] = self._validation_reward.mean(captions)
        at.history.append(record)
        if self.group.leads:
            if at.best is record:
                save_model(model, self.folder, self.settings.half)
            reports.log_epoch(self.folder, at, self.settings.tensorboard)
        samples = zip(self.validator.items, captions, strict=True)
        reports.say_epoch(at, len(at.history) + self._epochs_left(phase), phase.measure, samples)

    def _epochs_left(self, phase: Phase) -> int:
        in_next_phase = (self.settings.scst_epochs or 0) if self.progress.phase == 0 else 0
        return phase.epochs - self.progress.epoch - 1 + in_next_phase

    def _save_if_due(self, phase: Phase, total: torch.Tensor) -> None:
        stop = any(self.group.gather(self._stop.is_set()))
        if stop or time.monotonic() - self._saved_at > SAVE_SECONDS:
            self.progress.total = total.item()
            self._save(phase)
        if stop:
            raise Stopped(f"Stopped and saved. Continue with: attn train --resume {self.folder}")

    def _save(self, phase: Phase) -> None:
        if not (math.isfinite(self.progress.total) and phase.learner.is_finite()):
            kept = f" The best model so far is safe in {self.folder}." if self.progress.history else ""
            raise UserError(f"The loss is no longer finite. Train again with a lower --lr.{kept}")
        self._saved_at = time.monotonic()
        self.progress.seconds = self._saved_at - self._started_at
        if self.group.leads:
            save_checkpoint(Checkpoint(self.model, self.progress, phase.learner.state()), self.folder)
