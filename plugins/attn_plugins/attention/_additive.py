"""The additive score that soft, hard and Luong's concat attention share."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

_PIECE = 2**19  # values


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
        keys, v = keys.to(projected.dtype), self.v.to(projected.dtype)
        return _Score.apply(projected, keys, v, torch.is_grad_enabled()).float()


class _Score(torch.autograd.Function):
    """Works through [B,Q,L,A] in pieces that fit a CPU's cache, with fewer passes than autograd takes."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, keys: Tensor, v: Tensor, learning: bool = True) -> Tensor:
        ctx.images = max(1, _PIECE // (query.size(1) * keys[0].numel())) if keys.is_cpu else len(keys)
        scores, activations = [], []
        for some_queries, some_keys in zip(query.split(ctx.images), keys.split(ctx.images), strict=True):
            activation = (some_queries[:, :, None] + some_keys[:, None]).sigmoid_()
            scores.append(activation @ v[:, None])
            if learning:
                activations.append(activation)
        ctx.save_for_backward(v, *activations)
        return _joined(scores)[..., 0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        v, *activations = ctx.saved_tensors
        to_query, to_keys, to_v = [], [], []
        for activation, part in zip(activations, grad.split(ctx.images), strict=True):
            inner = torch.ops.aten.sigmoid_backward(part[..., None].expand_as(activation), activation)
            to_query.append(inner.sum(2))
            to_keys.append(reduce(torch.add, inner.unbind(1)) if inner.is_cpu else inner.sum(1))
            to_v.append(part.reshape(1, -1) @ activation.flatten(0, 2))
        return _joined(to_query) * v, _joined(to_keys).mul_(v), _joined(to_v).sum(0), None


def _joined(pieces: list[Tensor]) -> Tensor:
    return torch.cat(pieces) if len(pieces) > 1 else pieces[0]
