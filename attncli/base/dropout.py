"""Dropout that is cheap on a CPU."""

import math

import torch
from torch import Tensor, nn


class ByteDropout(nn.Dropout):
    """Random numbers are most of dropout's cost on a CPU, so this cuts each 64-bit one into eight bytes."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        draws = torch.randint(-(2**63), 2**63 - 1, (math.ceil(x.numel() / 8),))
        noise = draws.view(torch.uint8)[: x.numel()].view(x.shape)
        threshold = min(round(self.p * 256), 255)
        kept = (noise >= threshold).to(x.dtype)
        return x * kept.mul_(256 / (256 - threshold))
