"""Running one check. A check's docstring says how to mend its failure."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from attncli.base.errors import UserError


def attempt(label: str, check: Callable[..., None], *arguments: Any) -> tuple[str, str | None]:
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            check(*arguments)
    except UserError as error:
        return label, str(error)
    except Exception as error:
        fault = str(error) if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
        return (
            label,
            f"{' '.join(fault.split())[:300].rstrip('.')}. {' '.join((check.__doc__ or '').split())}",
        )
    return label, None


def require(condition: object, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)


def same(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool((a - b).abs().max() <= 2e-4 * a.abs().max())
