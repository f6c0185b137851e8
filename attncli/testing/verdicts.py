"""Running checks. A check's docstring says how to mend its failure."""

import itertools
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from attncli import api
from attncli.base.errors import UserError

Verdict = tuple[str, str | None]  # a check's name, with what failed and how to mend it, or None

# These run the plugin in every ordinary way, so the later checks would only repeat their failure.
_BASIC = {"shapes", "non-square grid", "scores"}
# These change one condition of a basic check, so their advice also fits a crash.
_VARIATIONS = {"non-square grid", "mixed precision", "no host sync", "save and load", "odd captions"}


class _Unmet(AssertionError):
    """A check's own finding, as against a crash."""


def verdicts(checks: Mapping[str, Callable[..., None]], plugin: type, *arguments: Any) -> Iterator[Verdict]:
    """Of each check in turn, until a basic one fails. A failure names the line of `plugin` that led to it."""
    for label, check in checks.items():
        try:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(0)
                check(*arguments)
        except Exception as error:
            advice = check.__doc__ if isinstance(error, _Unmet) or label in _VARIATIONS else None
            yield label, str(error) if isinstance(error, UserError) else _fault(error, plugin, advice or "")
            if label in _BASIC:
                return
        else:
            yield label, None


def require(condition: object, fault: str) -> None:
    if not condition:
        raise _Unmet(fault)


def same(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool((a - b).abs().max() <= 2e-4 * a.abs().max())


def _fault(error: Exception, plugin: type, advice: str) -> str:
    cause = str(error) if isinstance(error, _Unmet) else f"{type(error).__name__}: {error}"
    return " ".join(f"{cause[:300].strip().rstrip('.')}. {_own_line(error, plugin)} {advice}".split())


def _own_line(error: Exception, plugin: type) -> str:
    """The last line that ran in the plugin's module, or else in that of a class that it builds on."""
    modules = itertools.takewhile(lambda name: name != api.__name__, (b.__module__ for b in plugin.__mro__))
    innermost_first = list(traceback.walk_tb(error.__traceback__))[::-1]
    for module, (frame, number) in itertools.product(modules, innermost_first):
        if frame.f_globals.get("__name__") == module:
            place = traceback.FrameSummary(frame.f_code.co_filename, number, frame.f_code.co_name)
            return f"At {Path(place.filename).name}:{number}, in {place.name}: `{place.line}`."
    return ""
