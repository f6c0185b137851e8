"""A frozen encoder's linear layers in 8-bit arithmetic, for an x86 CPU that has no bfloat16."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from attncli.base.onednn import product

_MIXED = 32  # values that one rotation mixes
_MIDDLE = 128  # stands for zero among an input's unsigned bytes
_LARGEST_WEIGHT = 63  # or AVX2's sums of two products would overflow


class EightBit(TorchFunctionMode):
    """Like autocast: under it, each `linear` with one of the module's weights is computed in 8 bits."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        layers = (layer for layer in module.modules() if isinstance(layer, nn.Linear))
        self._products = {id(layer.weight): _Product(layer.weight) for layer in layers}

    def __torch_function__(self, function: Callable, _: Any, args: tuple = (), kwargs: Any = None) -> Any:
        if function is nn.functional.linear and len(args) == 3 and id(args[1]) in self._products:
            return self._products[id(args[1])](args[0], args[2])
        return function(*args, **kwargs or {})


class _Product:
    """Inputs and weights are both rotated first. Their product stays, and a few large values no longer
    set the step for all the others, which halves the error.
    """

    def __init__(self, weight: Tensor) -> None:
        self._rotation = _hadamard(math.gcd(weight.size(1), _MIXED))
        weight = self._rotated(weight)
        scales = _largest(weight) / _LARGEST_WEIGHT
        packed = torch.ops.onednn.qlinear_prepack(weight.div_(scales).round_().to(torch.int8), None)
        self._weights = packed, scales[:, 0], torch.zeros(len(scales), dtype=torch.long)

    def __call__(self, x: Tensor, bias: Tensor | None) -> Tensor:
        """Each vector has a scale of its own, so that a picture owes nothing to its batch."""
        rows = self._rotated(x)
        scales = _largest(rows) / (_MIDDLE - 1)
        inputs = rows.div_(scales).add_(_MIDDLE + 0.5).to(torch.uint8), 1.0, _MIDDLE
        y = torch.ops.onednn.qlinear_pointwise(*inputs, *self._weights, None, 1.0, 0, x.dtype, "none", [], "")
        y = y.mul_(scales) if bias is None else torch.addcmul(bias, y, scales, out=y)
        return y.view(*x.shape[:-1], -1)

    def _rotated(self, x: Tensor) -> Tensor:
        """[...,K] to new, dense rows [M,K]."""
        return product(x.reshape(-1, len(self._rotation)), self._rotation).view(-1, x.size(-1))


def _hadamard(size: int) -> Tensor:
    """An orthogonal matrix whose entries are all of one magnitude."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    return matrix / math.sqrt(size)


def _largest(x: Tensor) -> Tensor:
    """The largest magnitude [...,1] of each vector."""
    return torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True)).clamp_(min=1e-12)
