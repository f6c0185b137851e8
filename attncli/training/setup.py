"""A whole run: plan it, write it down, encode, train, and finish."""

from dataclasses import asdict
from pathlib import Path

import torch

from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import require_extra
from attncli.base.files import remove_partials, write_json
from attncli.data.corpus import even_sample, parts_of
from attncli.features.feeds import mean_cells
from attncli.model.captioner import Captioner
from attncli.model.familiarity import Familiarity
from attncli.store import runs
from attncli.store.checkpoints import save_checkpoint
from attncli.store.models import load_weights, save_model
from attncli.store.splits import save_split
from attncli.training import reports
from attncli.training.distributed import Group, joined
from attncli.training.loop import Trainer
from attncli.training.plan import Plan, new_plan, resumed_plan
from attncli.training.settings import Settings
from attncli.training.supply import Supply, supply_for

_FAMILIAR_SAMPLE = 1500  # of each data set's pictures
_HELD_OUT_EVERY = 5


def run_training(settings: Settings, out: Path | None, resume: bool = False) -> runs.Run:
    """Train into the folder `out`, or a new one under `runs/`."""
    if out and not resume:
        runs.check_free(out)
    if settings.tensorboard:
        require_extra("tensorboard", "--tensorboard", "tensorboard")
    runtime = Runtime.choose(settings.device, settings.precision, settings.compile)
    with joined(runtime) as group:
        plan = resumed_plan(settings, out) if out and resume else new_plan(settings)
        model = plan.start.model.place(runtime)
        reports.say_data(plan.pictures, plan.texts, plan.settings.dataset)
        reports.say_model(model, plan.examples, runtime)
        folder = out if out and resume else _claim_folder(out, model, group)
        terminal.say(f"Run: {folder}")
        if group.leads:
            _write_down(plan, folder)
        supply = supply_for(plan, runtime, group)
        if group.leads:
            reports.write_problems(folder, plan.pictures.problems + plan.texts.problems)
        Trainer(folder, plan.settings, plan.start, supply.lessons, supply.validator, runtime, group).fit()
        if group.leads:
            _finish(plan, supply, folder)
        group.wait()  # the run is whole before any process returns it
    return runs.Run(folder)


def _claim_folder(out: Path | None, model: Captioner, group: Group) -> Path:
    group.wait()  # every process has seen that the folder is free
    folder = runs.create(out, model.name.replace(" + ", "-")) if group.leads else Path()
    return group.gather(folder)[0]


def _write_down(plan: Plan, folder: Path) -> None:
    """From here on the run can be resumed, even without the run that it started from."""
    remove_partials(folder)
    if not (folder / runs.CONFIG).exists():
        write_json(folder / runs.CONFIG, asdict(plan.settings))
    save_split(plan.record, folder)
    if not (folder / runs.CHECKPOINT).exists():
        save_checkpoint(plan.start, folder)


def _finish(plan: Plan, supply: Supply, folder: Path) -> None:
    """Save the best model again, with what its training pictures are like to it, and then the result."""
    model = plan.start.model
    model.load_state_dict(load_weights(folder), strict=False)
    model.familiarity = _familiarity(model, supply)
    save_model(model, folder, plan.settings.half)
    example = next(iter(plan.pictures.split("val") or plan.pictures.items), None)
    reports.write_result(folder, model, plan.start.progress, supply.validator, example)


def _familiarity(model: Captioner, supply: Supply) -> Familiarity:
    sample = [item for part in parts_of(supply.seen) for item in even_sample(part, _FAMILIAR_SAMPLE)]
    if not sample:
        return Familiarity.indifferent(model.vision.encoder.channels)
    cells = mean_cells(supply.feed, model.vision, sample)
    held_out = torch.arange(len(cells)) % _HELD_OUT_EVERY == 0
    seen = cells[~held_out] if len(cells) > _HELD_OUT_EVERY else cells
    return Familiarity.fit(seen, cells[held_out], model.projector.scale.cpu())
