"""Starting, repeating and resuming a run."""

import os
from pathlib import Path
from typing import Any

from attncli.base.errors import UserError
from attncli.base.files import read_json
from attncli.base.settings import flag
from attncli.store.runs import CONFIG, Run
from attncli.training.settings import Settings

_FREE_ON_RESUME = {"device", "precision", "compile", "data", "images", "text", "tensorboard"}


def train(
    *,
    out: str | os.PathLike | None = None,
    config: str | os.PathLike | None = None,
    resume: str | os.PathLike | None = None,
    **settings: Any,
) -> Run:
    """Train a model. Settings are `attn train`'s, with `options={"attention.hidden": 256}` for -o."""
    if resume:
        given = {name for name, value in {"out": out, "config": config}.items() if value} | settings.keys()
        if fixed := given - _FREE_ON_RESUME:
            raise UserError(f"A resumed run keeps its settings. Drop {flag(min(fixed))}.")
        return _resume(Run(Path(resume)), settings)
    chosen = Settings.of(settings, _read_config(Path(config)) if config else None)

    from attncli.training.setup import run_training

    return run_training(chosen, Path(out) if out else None)


def _resume(run: Run, settings: dict[str, Any]) -> Run:
    if not (run.path / CONFIG).is_file():
        raise UserError(f"There is no run to resume in {run.path}. Give a run's folder.")
    if run.finished:
        return run

    from attncli.training.setup import run_training

    return run_training(Settings.of({}, run.config | {"compile": False} | settings), run.path, resume=True)


def _read_config(path: Path) -> dict[str, Any]:
    return read_json(path / CONFIG if path.is_dir() else path)
