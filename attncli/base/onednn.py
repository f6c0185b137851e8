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
            x, weight, bias = args
            return _Linear.apply(x.reshape(-1, x.size(-1)), weight, bias).view(*x.shape[:-1], -1)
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
        return (
            _product(grad, weight.T) if for_x else None,
            _product(grad.T, x.T) if for_weight else None,
            grad.sum(0) if for_bias else None,
        )


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """[M,K] and [N,K] to [M,N]. oneDNN wants the weight dense, in one order or the other."""
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")
