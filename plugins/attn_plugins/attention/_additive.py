"""The additive score that soft, hard and Luong's concat attention share."""

from typing import Any

import torch
from torch import Tensor, nn


class AdditiveScore(nn.Module):
    """v·tanh(key + query), up to a constant that softmax ignores.

    Since tanh(x) = 2·sigmoid(2x) - 1, and the 2s can be learnt, it uses the cheaper sigmoid.
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        if hidden < 1:
            raise ValueError("hidden must be at least 1")
        self.key = nn.Linear(width, hidden)
        self.query = nn.Linear(width, hidden, bias=False)
        self.v = nn.Parameter(torch.randn(hidden) * 2 / hidden**0.5)

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        """Queries [B,Q,D] and `self.key`'s keys [B,L,A] to float32 scores [B,Q,L]."""
        projected = self.query(query)
        return _Score.apply(projected, keys.to(projected.dtype), self.v.to(projected.dtype)).float()


class _Score(torch.autograd.Function):
    """Builds one [B,Q,L,A] tensor in each direction, where autograd would build two."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, keys: Tensor, v: Tensor) -> Tensor:
        activation = (query[:, :, None] + keys[:, None]).sigmoid_()
        ctx.save_for_backward(activation, v)
        return activation @ v

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        activation, v = ctx.saved_tensors
        inner = torch.ops.aten.sigmoid_backward(grad[..., None].expand_as(activation), activation)
        return inner.sum(2) * v, inner.sum(1) * v, (grad.reshape(1, -1) @ activation.flatten(0, 2))[0]
