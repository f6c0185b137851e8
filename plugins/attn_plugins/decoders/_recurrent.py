"""What the one-layer recurrent decoders share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from attncli.api import Attended, Attention, Decoder, State


class Recurrent(Decoder):
    """A cell and one attention. The state is the cell's, any context fed back, and the attention's."""

    carries_state = True
    gates: int  # per unit
    cell_states: int

    def __init__(self, width: int, attention: Callable[[], Attention], *, blind_start: float = 0.5):
        super().__init__(width, attention)
        self.blind_start = blind_start
        self.attention = attention()
        self.initial = nn.Linear(width, self.cell_states * width)
        self.from_word = nn.Linear(width, self.gates * width)
        self.from_context = nn.Linear(width, self.gates * width, bias=False)
        self.from_hidden = nn.Linear(width, self.gates * width, bias=False)
        self.output = nn.Linear(2 * width, width)

    def cell(self, inputs: Tensor, state: State) -> State:
        """The inputs' share of the gates [B,N,gates·D] to the next state, whose first part is its output."""
        raise NotImplementedError

    def start(self, features: Tensor, n: int) -> tuple[Any, State]:
        mean = features.mean((1, 2))[:, None]
        if self.training and self.blind_start:  # or it could learn to do without its attention
            mean = mean * (torch.rand(len(mean), 1, 1, device=mean.device) >= self.blind_start)
        state = self.initial(mean).tanh().chunk(self.cell_states, -1)
        if self.attention.asks == "fresh":
            state = (*state, mean)
        memory = self.attention.prepare(features)
        return memory, (*(part.expand(-1, n, -1) for part in state), *self.attention.first_state(memory, n))

    def step(self, x: Tensor, t: int, memory: Any, state: State) -> tuple[Tensor, State, list[Attended]]:
        state = tuple(part.contiguous() for part in state)
        own, rest = state[: self.cell_states], state[self.cell_states :]
        if self.attention.asks == "previous":
            read, rest = self.attention.forward_step(own[0], memory, rest)
            own = self.cell(x + self.from_context(read.context), own)
        else:
            own = self.cell(x + self.from_context(rest[0]), own)
            read, remembered = self.attention.forward_step(own[0], memory, rest[1:])
            rest = (read.context, *remembered)
        return torch.cat([own[0], read.context], -1), (*own, *rest), [read]

    def before(self, words: Tensor) -> Tensor:
        return self.from_word(words)

    def after(self, hidden: Tensor) -> Tensor:
        return self.output(hidden)


def lstm_update(gates: Tensor, memory_cell: Tensor) -> tuple[Tensor, Tensor]:
    """Gates [B,N,4·D] and the cell [B,N,D] to the next output and cell."""
    write, keep, show, content = gates.chunk(4, -1)
    memory_cell = torch.addcmul(keep.sigmoid() * memory_cell, write.sigmoid(), content.tanh())
    return show.sigmoid() * memory_cell.tanh(), memory_cell
