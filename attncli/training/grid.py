"""Training every combination of some plugins, one run each."""

import hashlib
import itertools
import re
from pathlib import Path
from typing import Any

import attncli
from attncli import registry, runs
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.files import read_json, write_json
from attncli.registry.options import declared
from attncli.training.settings import Settings

_AXES = ("encoder", "attention", "decoder")
_MARK = "grid.json"


def default_folder(given: dict[str, Any]) -> Path:
    """The same for the same settings, so that running again, even with more plugins, continues."""
    return runs.RUNS / f"compare-{hashlib.sha256(repr(_shared(given)).encode()).hexdigest()[:8]}"


def train_grid(given: dict[str, Any], out: Path) -> tuple[list[Path], dict[str, str]]:
    """The finished runs, and why each of the others failed."""
    lists = [[name.strip() for name in given.get(axis, getattr(Settings, axis)).split(",")] for axis in _AXES]
    grid = [Settings.of(given | dict(zip(_AXES, names, strict=True))) for names in itertools.product(*lists)]
    for settings, axis in itertools.product(grid, _AXES):
        registry.find(axis, getattr(settings, axis))  # a typo should not wait for its turn
    options = given.get("options", {})
    if unused := [key for key in options if not any(_applies(key, settings) for settings in grid)]:
        raise UserError(f"None of these plugins has the option {unused[0]}. See `attn plugins NAME`.")
    _claim(out, given)

    finished, failures = [], {}
    for number, settings in enumerate(grid, 1):
        names = {axis: getattr(settings, axis) for axis in _AXES}
        folder = out / re.sub(r"[^\w.-]", "_", "-".join(names.values()))
        terminal.say(f"Combination {number} of {len(grid)}: {folder.name}")
        try:
            if (folder / runs.CONFIG).exists():
                attncli.train(resume=folder)
            else:
                own = {key: value for key, value in options.items() if _applies(key, settings)}
                attncli.train(**{**given, **names, "options": own, "out": folder})
            finished.append(folder)
        except Exception as error:  # one plugin's fault must not cost the other runs
            failures[folder.name] = str(error) if isinstance(error, UserError) else repr(error)
            terminal.warn(*f"{folder.name} failed: {failures[folder.name]}".splitlines())
    return list(dict.fromkeys(finished)), failures


def _shared(given: dict[str, Any]) -> dict[str, str]:
    shared = {name: value for name, value in sorted(given.items()) if name not in (*_AXES, "device")}
    return {
        name: str(value.absolute() if isinstance(value, Path) else value) for name, value in shared.items()
    }


def _claim(out: Path, given: dict[str, Any]) -> None:
    if not (out / _MARK).exists():
        runs.check_free(out)
        out.mkdir(parents=True, exist_ok=True)
        write_json(out / _MARK, _shared(given))
    elif read_json(out / _MARK) != _shared(given):
        raise UserError(f"{out} holds a comparison with other settings. Choose another --out.")


def _applies(key: str, settings: Settings) -> bool:
    """An option goes to the plugins that have it."""
    kind, _, name = key.partition(".")
    try:
        return kind not in _AXES or name in declared(registry.find(kind, getattr(settings, kind)).load())
    except UserError:  # the plugin is broken, which its own run will report
        return False
