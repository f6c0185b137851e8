"""A plugin with its options checked, converted and filled in."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from attncli.base.errors import UserError, unknown
from attncli.base.settings import validate
from attncli.registry.discovery import Plugin, find, installed


@dataclass(frozen=True)
class PluginSpec:
    """Which plugin, with which options. A saved model keeps this, and never a module to import."""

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

    def as_saved(self) -> "PluginSpec":
        """With the options that the plugin has gained since this was saved, set so that nothing changes."""
        return replace(self, options=former_defaults(self._plugin()) | self.options)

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


def former_defaults(plugin: Plugin) -> dict[str, Any]:
    return getattr(plugin.load(), "former_defaults", {})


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
        bound[name] = validate(f"{plugin.kind}.{name}", value, _type_of(options[name]))
    if missing := [name for name, value in bound.items() if value is inspect.Parameter.empty]:
        raise UserError(f"The {plugin.kind} '{plugin.name}' needs -o {plugin.kind}.{missing[0]}=VALUE.")
    return bound


def _type_of(option: inspect.Parameter) -> Any:
    if option.annotation is not option.empty:
        return option.annotation
    return Any if option.default in (None, option.empty) else type(option.default)
