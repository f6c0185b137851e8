"""Captioning one picture, cut into four functions of plain tensors. The third is a loop's body."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from attncli.model.captioner import Captioner
from attncli.search.beams import Beams, follow, mean_probability
from attncli.search.loop import Position, advance, begin
from attncli.search.settings import SearchSettings
from attncli.search.vocabulary import TokenFacts
from attncli.text.vocabulary import END


class Parts:
    """The loop reads `memory` and changes what it `carries`: the looks [1,N,t,L], the beams and the state."""

    def __init__(self, model: Captioner, how: SearchSettings) -> None:
        self.model, self.how = model, how
        self._facts = TokenFacts.of(model, how, torch.device("cpu"))
        size = model.vision.preprocessing.size
        self.pixels = torch.randint(256, (size, size, 3), generator=torch.Generator().manual_seed(0)).byte()
        (self.features,) = self.encode(self.pixels)
        memories, _ = begin([model], [self.features], self._facts)
        self._leaves, self._layout = pytree.tree_flatten(memories)  # a memory may be of any shape
        self.memory_size = len(_tensors(memories))

    def encode(self, pixels: Tensor) -> tuple[Tensor]:
        """[H,W,3] to features [1,h,w,C]."""
        return (self.model.vision(pixels[None]),)

    def begin(self, features: Tensor) -> tuple[Tensor, ...]:
        """The memory, and what the loop carries: all N beams from the start, but only the first possible."""
        memories, (beams, (state,)) = begin([self.model], [features], self._facts)
        first = torch.zeros(1, self.how.beams, dtype=torch.long)
        beams = Beams(*(follow(part, first) for part in beams))
        beams = beams._replace(total=torch.where(torch.arange(self.how.beams) == 0, beams.total, -math.inf))
        looks = torch.zeros(*beams.tokens.shape, features.size(1) * features.size(2))
        return *_tensors(memories), looks, *beams, *(follow(part, first) for part in state)

    def step(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        """From the memory and what the loop carries: whether to go on, and what it carries next."""
        given = iter(tensors)
        leaves = [next(given) if isinstance(leaf, Tensor) else leaf for leaf in self._leaves]
        memories, (looks, position) = pytree.tree_unflatten(leaves, self._layout), _carried(*given)
        (beams, (state,)), parents, looked = advance([self.model], memories, position, self.how, self._facts)
        looks = follow(torch.cat([looks, looked[:, :, None]], 2), parents)
        return ~beams.done.all(), looks, *beams, *state

    def finish(self, features: Tensor, *carried: Tensor) -> tuple[Tensor, ...]:
        """The `OUTPUTS`."""
        looks, (beams, _) = _carried(*carried)
        order, scores = beams.ranked(self.how.length_penalty)
        order, scores, opening = order[:, : self.how.n_best], scores[0], len(self._facts.opening)
        words, looks = follow(beams.tokens, order)[0, :, opening:], follow(looks, order)[0, 0, opening:]
        probability = mean_probability(scores[0], (words[0] > END).sum() + 1, self.how.length_penalty)
        familiarity = self.model.familiarity(features)[0] if self.model.familiarity else math.nan
        attention = looks.unflatten(-1, features.shape[1:3])
        return words, scores[: self.how.n_best], attention, familiarity * probability


def _carried(looks: Tensor, *rest: Tensor) -> tuple[Tensor, Position]:
    count = len(Beams._fields)
    return looks, Position(Beams(*rest[:count]), [rest[count:]])


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, Tensor)]
