"""Image captioning with visual attention, built from plugins. Importing this does not import torch."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attncli import runs
from attncli.base.errors import UserError
from attncli.base.files import read_json
from attncli.registry import register
from attncli.runs import Run

if TYPE_CHECKING:
    from attncli.inference import Model

__all__ = ["Run", "UserError", "load", "register", "train"]

_FREE_ON_RESUME = {"device", "precision", "compile", "data", "images", "tensorboard"}


def load(
    *models: str | Path | Run, device: str = "auto", precision: str = "full", compile: bool = False
) -> "Model":
    """A run's model, or an ensemble of several. With none: the latest run, or else the starter model."""
    folders = [runs.find_model(model) for model in models or [None]]

    from attncli.base.devices import Runtime
    from attncli.inference import Model

    return Model(folders, Runtime.choose(device, precision, compile))


def train(
    *,
    out: str | os.PathLike | None = None,
    config: str | os.PathLike | None = None,
    resume: str | os.PathLike | None = None,
    **settings: Any,
) -> Run:
    """Train a model. Settings are `attn train`'s, with `options={"attention.hidden": 256}` for -o."""
    from attncli.training.settings import Settings

    if resume:
        run = Run(Path(resume))
        if (
            fixed := sorted(settings.keys() - _FREE_ON_RESUME)
            + ["out"] * bool(out)
            + ["config"] * bool(config)
        ):
            raise UserError(f"A resumed run keeps its settings. Drop --{fixed[0].replace('_', '-')}.")
        if not (run.path / runs.CONFIG).is_file():
            raise UserError(f"There is no run to resume in {run.path}. Give a run's folder.")
        if run.finished:
            return run
        chosen, out = Settings.of({}, run.config | settings), run
    else:
        file = config and (Path(config, runs.CONFIG) if Path(config).is_dir() else Path(config))
        chosen = Settings.of(settings, read_json(file) if file else None)

    from attncli.training.setup import run_training

    return run_training(chosen, Path(out) if out else None, resume=bool(resume))
