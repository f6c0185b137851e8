"""The captions in the making: N for each of B images."""

from typing import NamedTuple

import torch
from torch import Tensor

from attncli.text.vocabulary import END, PAD

_BELOW_ALL = 1e4  # taken off the rank of a caption that was cut


class Move(NamedTuple):
    """How each of the next beams comes about. All are [B,N]."""

    parent: Tensor  # the beam that it continues
    token: Tensor
    gain: Tensor  # that token's log-probability


class Beams(NamedTuple):
    tokens: Tensor  # [B,N,1+t], END and any prefix first; PAD once a caption is over
    total: Tensor  # [B,N], the log-probability
    length: Tensor  # [B,N], in tokens after the prefix, the closing END included
    words: Tensor  # [B,N], the length without punctuation
    done: Tensor  # [B,N]
    ended: Tensor  # [B,N], done by saying END, and not cut

    @classmethod
    def start(cls, images: int, opening: Tensor) -> "Beams":
        """All beams would agree at the first step, so there is just one, of the `opening` tokens [n]."""
        zero = torch.zeros(images, 1, device=opening.device)
        return cls(opening.expand(images, 1, -1), zero, zero, zero, zero.bool(), zero.bool())

    def said(self, at_least: int) -> Tensor:
        """The tokens [B,N,t] without the opening END, after enough PAD."""
        return torch.nn.functional.pad(self.tokens.masked_fill(self.tokens == END, PAD), (at_least - 1, 0))

    def extend(self, move: Move, is_word: Tensor, max_words: int) -> "Beams":
        """`is_word` [V] tells words from punctuation. One word too many cuts a caption."""
        tokens, total, length, words, done, ended = (follow(part, move.parent) for part in self)
        total, length = total + move.gain, length + ~done
        words = words + is_word[move.token] * ~done
        silent = done | total.isinf() | (words > max_words)
        token = move.token.masked_fill(silent, PAD)
        ended = ended | (token == END)
        return Beams(torch.cat([tokens, token[..., None]], -1), total, length, words, silent | ended, ended)

    def ranked(self, length_penalty: float) -> tuple[Tensor, Tensor]:
        """The beams' numbers and their scores, both [B,N], best first. Those that were cut rank last."""
        scores = self.total / self.length**length_penalty
        ranks = torch.where(self.ended, scores, scores - _BELOW_ALL)
        order = ranks.argsort(dim=1, descending=True)
        return order, follow(scores, order)


def mean_probability(scores: Tensor, lengths: Tensor, length_penalty: float) -> Tensor:
    """From captions' scores to the geometric mean over their `lengths` tokens."""
    return (scores * lengths**length_penalty / lengths).exp()


def follow(values: Tensor, parents: Tensor) -> Tensor:
    """For each of parents [B,M], that beam's entry of values [B,N,...]."""
    images, beams = values.shape[:2]
    rows = parents + beams * torch.arange(images, device=parents.device)[:, None]
    return values.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, (images, -1))
