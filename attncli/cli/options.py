"""Options that several commands share."""

import typing
from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path
from types import NoneType
from typing import Any, Literal

import click
from click.core import ParameterSource

from attncli import registry
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.fields import flag

Decorator = Callable[[Any], Any]


def example(*commands: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def complete(kind: str | None) -> Callable[..., list[str]]:
    def names(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        done, comma, last = typed.rpartition(",")
        return [
            done + comma + plugin.name for plugin in registry.installed(kind) if plugin.name.startswith(last)
        ]

    return names


def options_of(settings: type, only: Collection[str] = (), skip: Collection[str] = ()) -> Decorator:
    """An option for each field of a dataclass of settings."""
    hints = typing.get_type_hints(settings)
    options = []
    for field in fields(settings):
        if not field.metadata or field.name in skip or (only and field.name not in only):
            continue
        hint, members = hints[field.name], typing.get_args(hints[field.name])
        hint = members[0] if NoneType in members else hint
        if hint is bool:
            how: dict[str, Any] = {"is_flag": True}
        elif typing.get_origin(hint) is Literal:
            how = {"type": click.Choice(members)}
        elif field.name in registry.KINDS:
            how = {"metavar": "NAME", "shell_complete": complete(field.name)}
        else:
            how = {"type": click.Path(path_type=Path) if hint is Path else hint}
            how["metavar"] = {int: "N", float: "X", Path: "PATH", str: "RUN"}[hint]
        shown = "By default" not in field.metadata["help"]
        options.append(
            click.option(
                flag(field.name),
                default=field.default,
                show_default=shown,
                help=field.metadata["help"],
                **how,
            )
        )
    return together(*options)


def typed(values: dict[str, Any]) -> dict[str, Any]:
    """The values that the user gave, so that defaults do not override a saved run's."""
    context = click.get_current_context()
    return {
        name: v for name, v in values.items() if context.get_parameter_source(name) != ParameterSource.DEFAULT
    }


def _be_quiet(context: click.Context, _parameter: click.Parameter, value: bool) -> None:
    if value:
        terminal.quiet = context.meta["attn.quiet"] = True


def _pairs(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if bad := [value for value in values if "=" not in value]:
        raise UserError(f"-o {bad[0]} has no value. Write it as -o kind.option=value.")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in values)}


def _register(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> None:
    for value in values:
        registry.register(value)


quiet = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=_be_quiet,
    help="Print only results and problems.",
)
plugin_options = click.option(
    "-o", "options", multiple=True, metavar="KIND.OPTION=VALUE", callback=_pairs,
    help="A plugin's option; `attn plugins NAME` lists them.",
)  # fmt: skip
plugin_files = click.option(
    "--plugin", multiple=True, metavar="FILE.py:CLASS", expose_value=False, callback=_register,
    help="Import a plugin that a run was trained with from a file.",
)  # fmt: skip
model_options = together(
    click.option("--model", "models", multiple=True, metavar="RUN",
                 help="A run, or `starter`; repeat it for an ensemble. By default the latest run."),
    click.option("--device", type=click.Choice(["auto", "cuda", "cpu"]), default="auto", show_default=True),
    click.option("--precision", type=click.Choice(["full", "mixed"]), default="full", show_default=True,
                 help="mixed is faster, but a few captions may then differ between devices."),
    click.option("--compile", is_flag=True, help="Replay the search as a CUDA graph."),
    plugin_files,
    quiet,
)  # fmt: skip
