"""A run's folder: what it holds, how a new one is made, and how one is found."""

import itertools
import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.files import read_json

RUNS = Path("runs")
STARTER = Path(__file__).parent / "starter"

BLUEPRINT = "model.json"
WEIGHTS = "model.safetensors"
CONFIG = "config.json"
HISTORY = "history.jsonl"
STATE = "resume.safetensors"  # until the run finishes
RESULT = "result.json"  # once it has


@dataclass(frozen=True)
class Run:
    """A training run. It can stand wherever its path can."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def finished(self) -> bool:
        return (self.path / RESULT).exists()

    @property
    def config(self) -> dict[str, Any]:
        return read_json(self.path / CONFIG)

    @property
    def result(self) -> dict[str, Any]:
        """The best epoch with its validation scores, and the run's size and time."""
        return read_json(self.path / RESULT)

    @property
    def history(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.path / HISTORY).read_bytes().splitlines()]


def check_free(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(not f.name.endswith(".partial") for f in out.iterdir())):
        raise UserError(f"{out} already exists. Choose another --out, or continue it with --resume {out}.")


def create(out: Path | None, label: str) -> Path:
    """A folder of this run's own."""
    if out:
        check_free(out)
        out.mkdir(parents=True, exist_ok=True)
        return out
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}"
    for attempt in itertools.count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


def find_model(name: str | Path | Run | None) -> Path:
    """The folder of a run or of `starter`. With no name: the latest run, or else the starter."""
    if name is None:
        latest = max(RUNS.glob(f"*/{WEIGHTS}"), key=lambda file: file.stat().st_mtime_ns, default=None)
        if latest:
            terminal.say(f"Using the latest run, {latest.parent}.")
            return latest.parent
        terminal.say(f"No run in {RUNS}/, so using the starter model. Train your own with `attn train`.")
    if name in (None, "starter"):
        return STARTER
    path = Path(name or "").expanduser()
    for folder in (path.parent if path.name in (WEIGHTS, BLUEPRINT) else path, RUNS / path):
        if (folder / WEIGHTS).is_file():
            return folder
        if (folder / CONFIG).is_file():
            raise UserError(f"{folder} has no model yet. Continue it with `attn train --resume {folder}`.")
    raise UserError(f"There is no model in {path}. Give a run's folder, or make one with `attn train`.")
