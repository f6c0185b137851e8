"""Dataclass fields that carry their own help and limits, for Python and the command line alike."""

import typing
from collections.abc import Mapping
from dataclasses import field, fields
from typing import Any, TypeVar

from attncli.base.errors import UserError, unknown
from attncli.registry.options import convert

T = TypeVar("T")


def setting(default: Any, text: str, low: float | None = None, high: float | None = None) -> Any:
    return field(default=default, metadata={"help": text, "low": low, "high": high})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def build(cls: type[T], values: Mapping[str, Any]) -> T:
    """An instance of a dataclass of settings, with each value converted and checked."""
    hints = typing.get_type_hints(cls)
    limits = {each.name: each.metadata for each in fields(cls)}  # type: ignore[arg-type]
    checked = {}
    for name, value in values.items():
        if name not in limits:
            raise unknown("setting", name, limits)
        value = checked[name] = convert(flag(name), value, hints[name])
        low, high = limits[name].get("low"), limits[name].get("high")
        if value is not None and low is not None and not low <= value <= (high or value):
            allowed = f"from {low} to {high}" if high else f"at least {low}"
            raise UserError(f"{flag(name)} must be {allowed}, not {value}.")
    return cls(**checked)
