"""What decoders of Transformer layers share: each layer hears the words so far, looks, and thinks."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from attn_plugins.decoders._causal import Heads, Together, mix_step
from attncli.api import Attended, Attention, Decoder, Lanes, State


class Layer(nn.Module):
    """The parts of one layer, on vectors [B,Q,X]."""

    attention: Attention
    heads: Heads  # of the self-attention

    def projected(self, x: Tensor) -> Tensor:
        """The self-attention's queries, keys and values, side by side."""
        raise NotImplementedError

    def heard(self, x: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        """`x` with the self-attention's result, and the query [B,Q,D] for the image."""
        raise NotImplementedError

    def told(self, x: Tensor, context: Tensor) -> Tensor:
        """The layer's output, given what it read [B,Q,D]."""
        raise NotImplementedError


class Stack(Decoder):
    """The state is, layer by layer, a cache of keys and values and then its attention's state."""

    carries_state = True
    layers: Sequence[Layer]

    def enter(self, x: Tensor, steps: Tensor, mean: Tensor) -> Tensor:
        """The first layer's input, from words [B,Q,X], their places [Q] or [1], and the mean cell [B,1,D]."""
        raise NotImplementedError

    def leave(self, x: Tensor, read: Attended) -> Tensor:
        """The hidden vectors, from the last layer's output and what it read."""
        raise NotImplementedError

    def start(self, features: Tensor, n: int) -> tuple[Any, State]:
        memories = [layer.attention.prepare(features) for layer in self.layers]
        state: State = ()
        for layer, memory in zip(self.layers, memories, strict=True):
            empty = features.new_zeros(features.size(0), n, layer.heads.groups, 0, 2 * layer.heads.size)
            state += (empty, *layer.attention.first_state(memory, n))
        return (memories, features.mean((1, 2))[:, None]), state

    def step(self, x: Tensor, t: int, memory: Any, state: State) -> tuple[Tensor, State, list[Attended]]:
        (memories, mean), parts = memory, len(state) // len(self.layers)
        x = self.enter(x, x.new_full((1,), t, dtype=torch.long), mean)
        reads, following = [], []
        for index, (layer, cells) in enumerate(zip(self.layers, memories, strict=True)):
            cache, *remembered = state[index * parts : (index + 1) * parts]
            mixed, cache = mix_step(layer.projected(x), cache, layer.heads)
            x, query = layer.heard(x, mixed)
            read, remembers = layer.attention.forward_step(query, cells, tuple(remembered))
            x = layer.told(x, read.context)
            reads.append(read)
            following += [cache, *remembers]
        return self.leave(x, reads[-1]), tuple(following), reads

    def forward(self, x: Tensor, features: Tensor, lanes: Lanes) -> tuple[Tensor, list[Attended]]:
        (memories, mean), _ = self.start(features, lanes[0])
        together, reads = Together(lanes, x.device), []
        x = self.enter(x, together.steps, mean)
        for layer, cells in zip(self.layers, memories, strict=True):
            x, query = layer.heard(x, together.mix(layer.projected(x), layer.heads))
            reads.append(layer.attention.forward_steps(query, cells, lanes))
            x = layer.told(x, reads[-1].context)
        return self.leave(x, reads[-1]), reads
