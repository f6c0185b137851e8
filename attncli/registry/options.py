"""A plugin with its options checked, converted and filled in."""

import inspect
import math
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import NoneType
from typing import Any, Literal

from attncli.base.errors import UserError, unknown
from attncli.registry.discovery import Plugin, find, installed

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_EXPECTED = {int: "a whole number", float: "a number", bool: "true or false"}


@dataclass(frozen=True)
class PluginSpec:
    """Plain data that a saved model keeps. It names a plugin, never a module to import."""

    kind: str
    name: str
    package: str | None
    options: dict[str, Any]

    def build(self, *arguments: Any) -> Any:
        plugin = self._plugin()
        try:
            return plugin.load()(*arguments, **_bind(plugin, self.options))
        except ValueError as error:
            raise UserError(f"The {self.kind} '{self.name}' refuses its options: {error}") from error

    def _plugin(self) -> Plugin:
        for plugin in installed(self.kind):
            if (plugin.name, plugin.package) == (self.name, self.package):
                return plugin
        remedy = (
            f"Install the package {self.package}."
            if self.package
            else f"It came from a file; add --plugin path/to/file.py:{self.name} if you trust that file."
        )
        raise UserError(f"This run needs the {self.kind} '{self.name}'. {remedy}")


def choose(kind: str, name: str, options: Mapping[str, Any] | None = None) -> PluginSpec:
    plugin = find(kind, name)
    bound = _bind(plugin, options or {})
    plain = {key: str(value) if isinstance(value, Path) else value for key, value in bound.items()}
    return PluginSpec(kind, plugin.name, plugin.package, plain)


def declared(loaded: type) -> dict[str, inspect.Parameter]:
    """A plugin class's options."""
    parameters = inspect.signature(loaded, eval_str=True).parameters
    return {name: option for name, option in parameters.items() if option.kind is option.KEYWORD_ONLY}


def _bind(plugin: Plugin, given: Mapping[str, Any]) -> dict[str, Any]:
    options = declared(plugin.load())
    bound = {name: option.default for name, option in options.items()}
    for key, value in given.items():
        name = key.replace("-", "_")
        if name not in options:
            raise unknown(f"option of the {plugin.kind} {plugin.name}:", key, options)
        option = options[name]
        hint = type(option.default) if option.annotation is option.empty else option.annotation
        bound[name] = convert(f"{plugin.kind}.{name}", value, hint)
    if missing := [name for name, value in bound.items() if value is inspect.Parameter.empty]:
        raise UserError(f"The {plugin.kind} '{plugin.name}' needs -o {plugin.kind}.{missing[0]}=VALUE.")
    return bound


def convert(label: str, value: Any, hint: Any) -> Any:
    """`value`, typed on a command line or read from JSON, as the type `hint`."""
    members = typing.get_args(hint)
    if NoneType in members:
        if value is None:
            return None
        return convert(label, value, next(member for member in members if member is not NoneType))
    text = str(value)
    if typing.get_origin(hint) is Literal:
        by_text = {str(member): member for member in members}
        if text not in by_text:
            raise unknown(f"value of {label}:", text, by_text)
        return by_text[text]
    try:
        if hint is bool:
            return _BOOLEANS[text.lower()]
        if hint is Path:
            return Path(text).expanduser().absolute()
        if hint is float and not math.isfinite(float(text)):
            raise ValueError
        return hint(text) if hint in (int, float, str) else value
    except (KeyError, ValueError):
        raise UserError(f"{label} must be {_EXPECTED[hint]}, not '{text}'.") from None
