"""Noticing a copy from the host, which makes a GPU wait and cannot be part of a CUDA graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from attncli.testing.verdicts import require

# Each function that can copy, and which of its arguments it copies.
_SOURCES: dict[Callable, int] = {
    torch.tensor: 0,
    torch.as_tensor: 0,
    torch.asarray: 0,
    Tensor.to: 0,
    Tensor.type_as: 0,
    Tensor.new_tensor: 1,
    Tensor.copy_: 1,
}


class NoHostCopies(TorchFunctionMode):
    """Within it, a check fails where the host's data goes into a tensor on another device."""

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if func in _SOURCES and not result.is_cpu:
            source = [*args, *kwargs.values()][_SOURCES[func]]
            require(isinstance(source, Tensor) and not source.is_cpu, "a tensor is copied from the host")
        if func in (Tensor.__getitem__, Tensor.__setitem__) and not args[0].is_cpu:
            indices = args[1] if isinstance(args[1], tuple) else [args[1]]
            require(not any(map(_is_host_array, indices)), "an index is copied from the host")
        return result


def _is_host_array(index: object) -> bool:
    return isinstance(index, list) or (isinstance(index, Tensor) and index.is_cpu and index.ndim > 0)
