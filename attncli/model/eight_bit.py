"""A frozen encoder's linear layers in 8-bit arithmetic, for an x86 CPU that has no bfloat16."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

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
    def __init__(self, weight: Tensor) -> None:
        scales = _largest(weight) / _LARGEST_WEIGHT
        rounded = (weight / scales).round_().to(torch.int8).contiguous()  # oneDNN misreads other layouts
        packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self._weights = packed, scales[:, 0], torch.zeros(len(scales), dtype=torch.long)

    def __call__(self, x: Tensor, bias: Tensor | None) -> Tensor:
        """Each vector has a scale of its own, so that a picture owes nothing to its batch."""
        rows = x.reshape(-1, x.size(-1)).contiguous()
        scales = _largest(rows) / (_MIDDLE - 1)
        inputs = (rows / scales).add_(_MIDDLE + 0.5).to(torch.uint8), 1.0, _MIDDLE
        y = torch.ops.onednn.qlinear_pointwise(*inputs, *self._weights, None, 1.0, 0, x.dtype, "none", [], "")
        y = y.mul_(scales) if bias is None else torch.addcmul(bias, y, scales, out=y)
        return y.view(*x.shape[:-1], -1)


def _largest(x: Tensor) -> Tensor:
    """The largest magnitude [...,1] of each vector."""
    return torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True)).clamp_(min=1e-12)
