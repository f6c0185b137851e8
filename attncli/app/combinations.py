"""The lists that a user gives `attn compare`, as one run's settings for each combination."""

import hashlib
import itertools
import re
from typing import Any

from attncli import registry
from attncli.base.errors import UserError
from attncli.base.settings import validate
from attncli.registry.options import declared
from attncli.training.settings import SETTING_OF, Settings

_PARTS = ("encoder", "attention", "decoder")
_PLUGINS = {name: kind for kind, name in SETTING_OF.items() if kind != "dataset"}  # setting to kind
_UNSAFE = re.compile(r"[^\w.-]")
_LONGEST_VALUE = 40  # characters, in a folder's name


def shared(given: dict[str, Any]) -> dict[str, Any]:
    """The settings that all combinations have."""
    common = {name: value for name, value in given.items() if name not in (*_PLUGINS, "options")}
    if "," in str(given.get("seed")):
        del common["seed"]
    options = {key: value for key, value in given.get("options", {}).items() if not _is_list(key, value)}
    return common | ({"options": options} if options else {})


def combinations(given: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each run's folder name and settings. An option goes to the plugins that have it."""
    lists = {name: getattr(Settings, name) for name in _PARTS} | {n: given[n] for n in _PLUGINS if n in given}
    names = [[registry.known_name(name) for name in _split(listed)] for listed in lists.values()]
    options, grid, used = given.get("options", {}), {}, set[str]()
    for chosen in itertools.product(*names):
        plugins = dict(zip(lists, chosen, strict=True))
        found = {_PLUGINS[name]: registry.find(_PLUGINS[name], plugin) for name, plugin in plugins.items()}
        own = {key: value for key, value in options.items() if _applies(key, found)}
        used.update(own)
        stem = _UNSAFE.sub("_", "-".join(chosen))
        for (variant, values), (ending, seed) in itertools.product(_variants(own), _seeds(given)):
            grid[stem + variant + ending] = given | plugins | seed | {"options": values}
    if unused := [key for key in options if key not in used]:
        raise UserError(f"None of these plugins has the option {unused[0]}. See `attn plugins NAME`.")
    return grid


def _variants(options: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Each combination of the options' values, with what it adds to a run's name."""
    lists = {key: _split(value) for key, value in options.items() if _is_list(key, value)}
    variants = []
    for values in itertools.product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        name = "".join(f"-{key}={_as_name(value)}" for key, value in chosen.items())
        variants.append((name, options | chosen))
    return variants


def _seeds(given: dict[str, Any]) -> list[tuple[str, dict[str, int]]]:
    """Each seed's setting, with what it adds to a run's name."""
    if "seed" not in given:
        return [("", {})]
    seeds = [validate("--seed", seed, int) for seed in _split(given["seed"])]
    return [(f"-seed{seed}" if len(seeds) > 1 else "", {"seed": seed}) for seed in seeds]


def _is_list(key: str, value: Any) -> bool:
    """In a dataset's option a comma has its own meaning."""
    return "," in str(value) and not key.startswith("dataset.")


def _split(listed: Any) -> list[str]:
    parts = [part.strip() for part in str(listed).split(",")]
    if not all(parts):
        raise UserError(f"The list '{listed}' has an empty place. Write it as a,b.")
    return parts


def _as_name(value: str) -> str:
    """Different values get different names."""
    name = _UNSAFE.sub("_", value)[-_LONGEST_VALUE:]
    return name if name == value else f"{name}-{hashlib.sha256(repr(value).encode()).hexdigest()[:6]}"


def _applies(key: str, plugins: dict[str, registry.Plugin]) -> bool:
    kind, _, name = key.partition(".")
    if kind not in _PLUGINS.values():
        return True
    try:
        return kind in plugins and name.replace("-", "_") in declared(plugins[kind].load())
    except UserError:  # the plugin is broken, which its own run will report
        return False
