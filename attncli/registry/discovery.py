"""Which plugins there are. Finding one and importing it are separate steps."""

import configparser
import importlib.util
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import entrypoints

from attncli.base import terminal
from attncli.base.errors import UserError, unknown

KINDS = ("encoder", "attention", "decoder", "dataset", "metric")


@dataclass(frozen=True)
class Plugin:
    kind: str
    name: str
    package: str | None  # None for a class that the user handed over directly
    target: Any  # "module:Class", or the class itself

    def load(self) -> Any:
        if self.package is None:
            return self.target
        try:
            loaded = entrypoints.EntryPoint.from_string(self.target, self.name).load()
        except Exception as error:
            raise self.broken(f"{type(error).__name__}: {error}") from error
        if _kind_of(loaded) != self.kind:
            raise self.broken(f"{self.target} is not a subclass of attncli.api.{self.kind.title()}")
        return loaded

    def broken(self, reason: str) -> UserError:
        return UserError(
            f"The {self.kind} '{self.name}' from the package {self.package} is broken ({reason}). "
            "Upgrade or reinstall that package."
        )


_handed_over: dict[tuple[str, str], Plugin] = {}


def installed(kind: str | None = None) -> list[Plugin]:
    plugins = [*_scan(tuple(sys.path)), *_handed_over.values()]
    return sorted((plugin for plugin in plugins if kind in (None, plugin.kind)), key=lambda p: p.name)


def find(kind: str, name: str) -> Plugin:
    """The plugin called `name`, or `package:name` where two packages use one name."""
    package, _, short = name.rpartition(":")
    plugins = installed(kind)
    matches = [p for p in plugins if p.name == short and (not package or p.package == _canonical(package))]
    if not matches:
        raise unknown(kind, name, (plugin.name for plugin in plugins))
    if len(matches) > 1:
        option = "" if kind == "metric" else f"--{kind} "  # --metrics or --reward
        choices = " or ".join(f"{option}{plugin.package}:{short}" for plugin in matches if plugin.package)
        raise UserError(f"More than one package has the {kind} '{short}'. Choose with {choices}.")
    return matches[0]


def register(plugin: str | type) -> Plugin:
    """Make a class, or `file.py:Class`, known by its class name.

    This runs the file, so only the user's own arguments may lead here, never a saved run.
    """
    loaded = _import_class(plugin) if isinstance(plugin, str) else plugin
    kind = _kind_of(loaded)
    if kind is None:
        raise UserError(
            f"{plugin} is not a subclass of attncli.api's Encoder, Attention, Decoder, Dataset or Metric."
        )
    _handed_over[kind, loaded.__name__] = Plugin(kind, loaded.__name__, None, loaded)
    return _handed_over[kind, loaded.__name__]


def known_name(given: Any) -> Any:
    """The name of what a user gave as a plugin. A class, or `file.py:Class`, is registered first."""
    is_handed_over = isinstance(given, type) or re.search(r"\.py(:|$)", str(given))
    return register(given).name if is_handed_over else given


def _import_class(target: str) -> Any:
    file, _, name = target.rpartition(":")
    spec = importlib.util.spec_from_file_location(f"attn_file_plugin_{Path(file).stem}", file)
    if not Path(file).is_file() or spec is None or spec.loader is None:
        raise UserError(f"'{target}' names no Python file. Write it as path/to/file.py:Class.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UserError(f"Importing {file} failed with {type(error).__name__}: {error}") from error
    classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
    if name not in classes:
        raise unknown(f"class in {file}", name, classes)
    return classes[name]


def _kind_of(loaded: object) -> str | None:
    from attncli import api

    bases = getattr(loaded, "__mro__", ())
    return next((kind for kind in KINDS if getattr(api, kind.title()) in bases), None)


def _canonical(package: str) -> str:
    return package.lower().replace("_", "-")


@cache
def _scan(folders: tuple[str, ...]) -> list[Plugin]:
    """Reads each package's entry points alone, since `entrypoints`' own scan stops at a malformed one."""
    files: dict[str, Path] = {}
    for folder in folders:
        for file in sorted(Path(folder).glob("*-info/entry_points.txt")):
            files.setdefault(_canonical(file.parent.stem.partition("-")[0]), file)
    plugins = []
    for package, file in files.items():
        text = file.read_text("utf-8", "replace")
        if "attncli." not in text:
            continue
        groups = entrypoints.CaseSensitiveConfigParser(delimiters=("=",), interpolation=None)
        try:
            groups.read_string(text)
        except configparser.Error:
            terminal.warn(f"Skipping the package {package}: its entry_points.txt is malformed.")
            continue
        for kind in KINDS:
            if groups.has_section(group := f"attncli.{kind}s"):
                plugins += [Plugin(kind, name, package, target) for name, target in groups.items(group)]
    return plugins
