"""Self-attention over the words so far, which the Transformers share."""

from typing import NamedTuple

import torch
from torch import Tensor

from attncli.api import Lanes, pack


class Heads(NamedTuple):
    groups: int  # G, each with keys and values of its own
    members: int  # M, the heads of one group
    size: int  # S, of one head

    @property
    def projected(self) -> int:
        """The size of a word's queries, keys and values together."""
        return self.groups * (self.members + 2) * self.size

    def split(self, projected: Tensor) -> tuple[Tensor, Tensor]:
        """[...,T,projected] to scaled queries [...,G,T·M,S], and keys with values [...,G,T,2·S]."""
        queries, pairs = projected.tensor_split([self.groups * self.members * self.size], -1)
        queries = queries.unflatten(-1, (self.groups, self.members, self.size)).transpose(-3, -4)
        pairs = pairs.unflatten(-1, (2, self.groups, self.size)).movedim(-2, -4)
        return queries.flatten(-3, -2) * self.size**-0.5, pairs.flatten(-2)

    def mix(self, queries: Tensor, pairs: Tensor, bias: Tensor | None = None) -> Tensor:
        """What `split` gives to [...,T,G·M·S]. For a caption's few words, fused attention is slower."""
        keys, values = pairs.chunk(2, -1)
        scores = queries @ keys.mT
        mixed = (scores if bias is None else scores + bias.to(scores.dtype)).softmax(-1) @ values
        return mixed.unflatten(-2, (-1, self.members)).transpose(-3, -4).flatten(-3)


class Together:
    """Whole captions at once, packed [B,P,...]."""

    def __init__(self, lanes: Lanes, device: torch.device) -> None:
        self._shape = lanes[0], len(lanes)
        self._places = pack(torch.arange(lanes[0] * len(lanes), device=device).view(1, *self._shape), lanes)[
            0
        ]
        self.steps = self._places % len(lanes)  # [P]
        self._causal = torch.full((len(lanes), len(lanes)), -torch.inf, device=device).triu(1)

    def mix(self, projected: Tensor, heads: Heads) -> Tensor:
        """Queries, keys and values [B,P,...] to [B,P,X]."""
        padded = projected.new_zeros(len(projected), self._shape[0] * self._shape[1], heads.projected)
        padded = padded.index_copy(1, self._places, projected).unflatten(1, self._shape)
        mixed = heads.mix(*heads.split(padded), self._causal.repeat_interleave(heads.members, 0))
        return mixed.flatten(1, 2).index_select(1, self._places)


def mix_step(projected: Tensor, cache: Tensor, heads: Heads) -> tuple[Tensor, Tensor]:
    """One word's queries, key and value [B,N,...] to [B,N,X], and the `cache` [B,N,G,t,2·S] with that word."""
    queries, pair = heads.split(projected[:, :, None])
    cache = torch.cat([cache.to(pair.dtype), pair], 3)
    return heads.mix(queries, cache)[:, :, 0], cache
