"""Settings that carry their own help and limits, and the one validator of them and of plugins' options."""

import os
from collections.abc import Mapping
from dataclasses import field, fields
from pathlib import Path
from typing import Annotated, Any, TypeVar

from attncli.base.errors import UserError, unknown

T = TypeVar("T")


def setting(default: Any, text: str, low: float | None = None, high: float | None = None) -> Any:
    """A field of a dataclass of settings."""
    return field(default=default, metadata={"help": text, "low": low, "high": high})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def build(settings: type[T], values: Mapping[str, Any]) -> T:
    """An instance of a dataclass of settings, with each value converted and checked."""
    from pydantic import Field

    known = {each.name: each for each in fields(settings)}  # type: ignore[arg-type]
    checked = {}
    for name, value in values.items():
        if name not in known:
            raise unknown("setting", name, known)
        limits = Field(ge=known[name].metadata.get("low"), le=known[name].metadata.get("high"))
        checked[name] = validate(flag(name), value, Annotated[known[name].type, limits])
    return settings(**checked)


def validate(label: str, value: Any, hint: Any) -> Any:
    """`value`, typed on a command line, read from JSON or given in Python, as the type `hint`."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    rules = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, arbitrary_types_allowed=True)
    adapter = TypeAdapter(hint, config=rules)
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    try:
        checked = adapter.validate_python(value)
    except ValidationError as error:
        try:
            checked = adapter.validate_json(str(value))  # a Literal of numbers takes 14, but not "14"
        except ValidationError:
            expected = error.errors()[0]["msg"].removeprefix("Input ").partition(", unable")[0]
            raise UserError(f"{label} {expected}, not '{value}'.") from None
    return tuple(map(_absolute, checked)) if isinstance(checked, tuple) else _absolute(checked)


def _absolute(value: Any) -> Any:
    return value.expanduser().absolute() if isinstance(value, Path) else value
