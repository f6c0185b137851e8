"""Options that several commands share."""

from collections.abc import Callable, Collection
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

from attncli import registry
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.settings import flag
from attncli.training.settings import SETTING_OF

Decorator = Callable[[Any], Any]

_PARSED_AS: dict[object, dict[str, Any]] = {
    bool: {"is_flag": True},
    int: {"type": int, "metavar": "N"},
    int | None: {"type": int, "metavar": "N"},
    float: {"type": float, "metavar": "X"},
    str: {"metavar": "TEXT"},
    str | None: {"metavar": "RUN"},
    Path | None: {"type": click.Path(path_type=Path), "metavar": "PATH"},
}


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
    """An option for each field of a dataclass of settings that has a help text."""
    offered = [each for each in fields(settings) if each.metadata and each.name not in skip]
    return together(*(_option(each) for each in offered if not only or each.name in only))


def _option(setting: Field) -> Decorator:
    how: dict[str, Any]
    if kinds := [kind for kind, name in SETTING_OF.items() if name == setting.name]:
        how = {"metavar": "NAME", "shell_complete": complete(kinds[0])}
    elif setting.name in ("data", "text"):
        how = {"type": click.Path(path_type=Path), "metavar": "PATH", "multiple": True}
    else:
        how = _PARSED_AS.get(setting.type) or {"type": click.Choice(get_args(setting.type))}
    text = setting.metadata["help"]
    shown = "By default" not in text and setting.default not in ((), "")
    return click.option(flag(setting.name), default=setting.default, show_default=shown, help=text, **how)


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
overwrite = click.option("--overwrite", is_flag=True, help="Replace a file that attn did not make.")
regions = click.option(
    "--regions", type=click.Path(path_type=Path), metavar="DIR",
    help="Flickr30k Entities boxes for these pictures, to score pointing.",
)  # fmt: skip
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
                 help="A run, or `starter`; repeat it for an ensemble. By default the latest finished run "
                      "on your own data, else the starter."),
    click.option("--device", type=click.Choice(["auto", "cuda", "mps", "cpu"]), default="auto",
                 show_default=True),
    click.option("--precision", type=click.Choice(["full", "mixed"]), default="full", show_default=True,
                 help="mixed is faster, but changes a few captions."),
    click.option("--compile", is_flag=True, help="Use torch.compile, which is slow to start."),
    plugin_files,
    quiet,
)  # fmt: skip
