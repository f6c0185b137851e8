"""CUDA graphs: record a function's kernels once for each input shape, then replay them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_WARM_UPS = 2


class Graphed:
    """Wraps a function of CUDA tensors and hashable constants that never makes the host wait.

    Each call overwrites the tensors that the last call returned.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, list[Any], Any]] = {}

    def __call__(self, *inputs: Any) -> Any:
        key = tuple((x.shape, x.dtype) if isinstance(x, Tensor) else x for x in inputs)
        if key not in self._graphs:
            self._graphs[key] = self._record([x.clone() if isinstance(x, Tensor) else x for x in inputs])
        graph, slots, outputs = self._graphs[key]
        for slot, value in zip(slots, inputs, strict=True):
            if isinstance(slot, Tensor):
                slot.copy_(value)
        graph.replay()
        return outputs

    def _record(self, slots: list[Any]) -> tuple[torch.cuda.CUDAGraph, list[Any], Any]:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(_WARM_UPS):
                self._function(*slots)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            outputs = self._function(*slots)
        return graph, slots, outputs
