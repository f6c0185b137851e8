"""A run's folder: what it holds, how a new one is made, and how one is found."""

import itertools
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.files import read_json

RUNS = Path("runs")
STARTER = Path(__file__).parent.parent / "starter"

BLUEPRINT = "model.json"
WEIGHTS = "model.safetensors"
CONFIG = "config.json"
SPLIT = "split.json"
HISTORY = "history.jsonl"
PROBLEMS = "problems.txt"
EXAMPLE = "example.png"
CHECKPOINT = "resume.safetensors"  # until the run finishes
RESULT = "result.json"  # once it has

EXPORTED = ".onnx"  # the ending of an exported model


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
        """A record of each epoch. A damaged line is named and passed over."""
        file, records = self.path / HISTORY, []
        for number, line in enumerate(file.read_bytes().splitlines() if file.exists() else [], 1):
            record = None
            with suppress(ValueError, RecursionError):
                record = json.loads(line)
            if isinstance(record, dict) and "epoch" in record:
                records.append(record)
            elif line.strip():
                terminal.warn(f"{file}:{number} is damaged, and is passed over.")
        return records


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
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def is_exported(name: str | Path | Run) -> bool:
    return Path(name).suffix.lower() == EXPORTED and not Path(name).is_dir()


def find_model(name: str | Path | Run) -> Path:
    """The folder of a run, or of `starter`."""
    if name == "starter":
        return STARTER
    if is_exported(name):
        raise UserError(f"{name} is an exported model, which only captions, and alone. Give its run instead.")
    path = Path(name).expanduser()
    for folder in (path.parent if path.name in (WEIGHTS, BLUEPRINT) else path, RUNS / path):
        if (folder / WEIGHTS).is_file():
            return folder
        if (folder / CONFIG).is_file():
            raise UserError(f"{folder} has no model yet. Continue it with `attn train --resume {folder}`.")
    raise UserError(f"There is no model in {path}. Give a run's folder, or make one with `attn train`.")


def default_model() -> Path:
    """The latest finished run on the user's own data, or else the starter. It says which."""
    weights = sorted(RUNS.glob(f"*/{WEIGHTS}"), key=lambda file: file.stat().st_mtime_ns, reverse=True)
    objections = {file.parent: _objection(Run(file.parent)) for file in weights}
    chosen = next((folder for folder, objection in objections.items() if not objection), STARTER)
    if chosen == STARTER:
        terminal.say("Using the starter model. Train your own with `attn train --data PATH`.")
    else:
        terminal.say(f"Using the latest run, {chosen}.")
    if weights and (newest := weights[0].parent) != chosen:
        terminal.say(f"{newest} {objections[newest]}; to use it, add --model {newest}.")
    return chosen


def describe_model(folder: Path) -> str:
    if folder == STARTER:
        return "the starter model"
    stopped = (folder / CONFIG).exists() and not Run(folder).finished
    return f"{folder}, which has not finished training" if stopped else str(folder)


def _objection(run: Run) -> str | None:
    """Why a run should not caption a user's photos unasked."""
    if not run.finished:
        return "has not finished"
    try:
        return None if run.config.get("data") or run.config.get("text") else "was trained without --data"
    except UserError:
        return f"has no readable {CONFIG}"
