"""Which runs are one recipe at several seeds."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from attncli.store import runs
from attncli.store.splits import load_split
from attncli.training.settings import Settings

_INCIDENTAL = {"seed", "device", "compile", "tensorboard"}
_SEED_IN_NAME = re.compile(r"[-_]seed[-_=]?\d+")


def by_recipe(folders: Sequence[Path]) -> dict[str, list[Path]]:
    """The runs under each recipe's name. A second run of one seed is no new evidence, so it stands apart."""
    groups: list[tuple[object, dict[object, Path]]] = []
    for folder in folders:
        recipe, seed = _recipe_and_seed(folder)
        group = next((seeds for other, seeds in groups if other == recipe and seed not in seeds), None)
        if group is None:
            groups.append((recipe, group := {}))
        group[seed] = folder
    return _named([list(seeds.values()) for _, seeds in groups], run_names(folders))


def run_names(folders: Sequence[Path]) -> dict[Path, str]:
    names = [folder.name for folder in folders]
    return {folder: folder.name if names.count(folder.name) == 1 else str(folder) for folder in folders}


def _recipe_and_seed(folder: Path) -> tuple[object, object]:
    """A model that does not say how it was trained, or is not trained to the end, is like no other."""
    run = runs.Run(folder)
    if not (run.finished and (folder / runs.CONFIG).exists()):
        return folder, None
    settings = asdict(Settings.of({}, run.config))
    recipe = {name: value for name, value in settings.items() if name not in _INCIDENTAL}
    return (recipe, load_split(folder)), settings["seed"]


def _named(groups: list[list[Path]], names: dict[Path, str]) -> dict[str, list[Path]]:
    """The runs' name less its seed where that tells the recipe, and else all their names."""
    in_full = [", ".join(names[folder] for folder in group) for group in groups]
    short = []
    for group, full in zip(groups, in_full, strict=True):
        stems = {_SEED_IN_NAME.sub("", names[folder]) for folder in group}
        short.append(stems.pop() if len(group) > 1 and len(stems) == 1 else full)
    unique = [name if short.count(name) == 1 else full for name, full in zip(short, in_full, strict=True)]
    return dict(zip(unique, groups, strict=True))
