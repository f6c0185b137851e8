from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from attn_plugins.decoders._recurrent import lstm_update
from attncli.api import Attended, Attention, Decoder, State


class TopDown(Decoder):
    """Two LSTMs (Anderson et al.): the first asks the attention, the second speaks.

    shortcut: give the output layer the first one's state and the context too.
    """

    carries_state = True
    former_defaults = {"shortcut": False}

    def __init__(self, width: int, attention: Callable[[], Attention], *, shortcut: bool = True):
        super().__init__(width, attention)
        self.shortcut = shortcut
        self.attention = attention()
        self.from_word = nn.Linear(width, 4 * width)
        self.from_image = nn.Linear(width, 4 * width, bias=False)
        self.asker = nn.Linear(2 * width, 4 * width, bias=False)
        self.speaker = nn.Linear(3 * width, 4 * width)
        self.output = nn.Linear(3 * width if shortcut else width, width)

    def start(self, features: Tensor, n: int) -> tuple[Any, State]:
        image_gates = self.from_image(features.mean((1, 2))[:, None])
        zeros = image_gates.new_zeros(features.size(0), n, self.width)
        cells = self.attention.prepare(features)
        return (cells, image_gates), (zeros,) * 4 + self.attention.first_state(cells, n)

    def step(self, x: Tensor, t: int, memory: Any, state: State) -> tuple[Tensor, State, list[Attended]]:
        cells, image_gates = memory
        query, query_cell, hidden, hidden_cell = state[:4]
        gates = x + image_gates + self.asker(torch.cat([hidden, query], -1))
        query, query_cell = lstm_update(gates, query_cell)
        read, remembered = self.attention.forward_step(query, cells, state[4:])
        hidden, hidden_cell = lstm_update(
            self.speaker(torch.cat([read.context, query, hidden], -1)), hidden_cell
        )
        output = torch.cat([hidden, query, read.context], -1) if self.shortcut else hidden
        return output, (query, query_cell, hidden, hidden_cell, *remembered), [read]

    def before(self, words: Tensor) -> Tensor:
        return self.from_word(words)

    def after(self, hidden: Tensor) -> Tensor:
        return self.output(hidden)
