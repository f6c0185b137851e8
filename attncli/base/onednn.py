"""Float32 linear layers through oneDNN. torch gives them to MKL, which is up to twice as slow on AMD's CPUs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_SMALLEST = 2**21  # multiplications; below this, the call costs more than it saves


class OneDNNLinear(TorchFunctionMode):
    def __torch_function__(self, function: Callable, _: Any, args: tuple = (), kwargs: Any = None) -> Any:
        if function is torch.nn.functional.linear and len(args) == 3 and _suits(*args[:2]):
            return _Linear.apply(*args)
        return function(*args, **kwargs or {})


def _suits(x: Tensor, weight: Tensor) -> bool:
    is_plain = x.is_cpu and x.dtype == weight.dtype == torch.float32 and weight.ndim == 2
    return is_plain and x.numel() * len(weight) >= _SMALLEST


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (for_x, for_weight, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        rows = grad.reshape(-1, len(weight))
        return (
            _product(grad, weight.T) if for_x else None,
            _product(rows.T, x.reshape(len(rows), -1).contiguous().T) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")
