"""Training every combination of some plugins, options and seeds, one run each."""

import hashlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attncli.app.combinations import combinations, shared
from attncli.app.train import train
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.files import read_json, write_json
from attncli.data.corpus import Corpus
from attncli.store import runs
from attncli.store.splits import load_split
from attncli.training.settings import Settings
from attncli.training.sources import read_corpus

REPORT = "report.html"
_MARK = "grid.json"


def default_folder(given: dict[str, Any]) -> Path:
    """The same for the same settings, so that running again, even with longer lists, continues."""
    return runs.RUNS / f"compare-{hashlib.sha256(repr(_shared(given)).encode()).hexdigest()[:8]}"


def named_runs(names: Sequence[str]) -> list[Path]:
    """The models that the user named. `runs/*` also names earlier comparisons, which are passed over."""
    folders = []
    for name in names:
        is_comparison = any(Path(name, file).exists() for file in (_MARK, REPORT))
        if is_comparison and not Path(name, runs.WEIGHTS).exists():
            terminal.say(f"Passing over {name}, which holds a comparison.")
        else:
            folders.append(runs.find_model(name))
    if not folders:
        raise UserError(f"None of these is a run. For the runs in a comparison, give {Path(names[0], '*')}/.")
    return folders


def train_grid(given: dict[str, Any], out: Path) -> tuple[list[Path], dict[str, str]]:
    """The finished runs, and why each of the others failed."""
    grid = combinations(given)
    first, *_ = [Settings.of(settings) for settings in grid.values()]  # a typo should not wait for its turn
    if not first.has_pictures:
        raise UserError("Comparing needs captioned pictures to score on. Add --data PATH.")
    with terminal.hushed():
        corpus = read_corpus(first)
    _claim(out, given)

    finished, failures = [], {}
    for number, (name, settings) in enumerate(grid.items(), 1):
        folder = _folder_for(out / name, corpus)
        terminal.say(f"Combination {number} of {len(grid)}: {folder.name}")
        try:
            if (folder / runs.CONFIG).exists():
                train(resume=folder)
            else:
                train(out=folder, **settings)
            finished.append(folder)
        except Exception as error:  # one plugin's fault must not cost the other runs
            failures[folder.name] = str(error) if isinstance(error, UserError) else repr(error)
            terminal.warn(*f"{folder.name} failed: {failures[folder.name]}".splitlines())
    return list(dict.fromkeys(finished)), failures


def _folder_for(first: Path, corpus: Corpus) -> Path:
    """An earlier run is used again only if it is known to have had this very data. None is replaced."""
    folder = first
    for attempt in itertools.count(2):
        record = load_split(folder)
        if record.matches(corpus) if record else not (folder / runs.WEIGHTS).exists():
            break
        terminal.say(
            f"Not using {folder}: the data {'has' if record else 'may have'} changed since it began."
        )
        folder = first.with_name(f"{first.name}-{attempt}")
    return folder


def _shared(given: dict[str, Any]) -> dict[str, str]:
    """The settings that all combinations have, as text."""
    return {name: _as_text(value) for name, value in sorted(shared(given).items()) if name != "device"}


def _as_text(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_as_text, value))
    return str(value.absolute() if isinstance(value, Path) else value)


def _claim(out: Path, given: dict[str, Any]) -> None:
    if not (out / _MARK).exists():
        runs.check_free(out)
        out.mkdir(parents=True, exist_ok=True)
        write_json(out / _MARK, _shared(given))
    elif read_json(out / _MARK) != _shared(given):
        raise UserError(f"{out} holds a comparison with other settings. Choose another --out.")
