from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from attncli.api import Attended, Attention, Decoder, State


class Elman(Decoder):
    """The plainest recurrent network: one tanh layer."""

    def __init__(self, width: int, attention: Callable[[], Attention]):
        super().__init__(width, attention)
        self.attention = attention()
        self.recur = nn.Linear(2 * width, width)
        self.mix = nn.Linear(2 * width, width)

    def start(self, features: Tensor, n: int) -> tuple[Any, State]:
        return self.attention.prepare(features), (features.new_zeros(len(features), n, self.width),)

    def step(self, x: Tensor, t: int, memory: Any, state: State) -> tuple[Tensor, State, list[Attended]]:
        query = self.recur(torch.cat([x, state[0]], -1)).tanh()
        read = self.attention(query, memory)
        hidden = self.mix(torch.cat([query, read.context], -1)).tanh()
        return hidden, (hidden,), [read]
