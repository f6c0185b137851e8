"""Choosing the next tokens: what is forbidden, and then the best of the rest or a random draw."""

import math

import torch
from torch import Tensor

from attncli.search.beams import Beams, Move
from attncli.search.settings import SearchSettings
from attncli.search.vocabulary import TokenFacts
from attncli.text.vocabulary import END, PAD, UNKNOWN


def forbid(log_probs: Tensor, beams: Beams, how: SearchSettings, facts: TokenFacts) -> None:
    """Rule out, in log_probs [B,N,V], the tokens that may not come next."""
    never = [PAD] if how.allow_unknown else [PAD, UNKNOWN]
    banned = [torch.full_like(beams.tokens[..., :1], token) for token in never]
    banned.append(torch.where(beams.words < how.min_length, END, PAD)[..., None])
    if n := how.no_repeat:
        said = beams.said(at_least=n)
        count = said.size(-1) - n + 1
        runs = torch.stack([said[..., start : start + count] for start in range(n)], -1)  # [B,N,count,n]
        would_repeat = (runs[..., :-1] == runs[..., -1:, 1:]).all(-1)
        banned.append(runs[..., -1].masked_fill(~would_repeat, PAD))
    log_probs.scatter_(-1, torch.cat(banned, -1), -math.inf)
    if len(facts.opening) > 1:  # a word follows the prefix, so that it stays as it was typed
        log_probs.masked_fill_((beams.length == 0)[..., None] & ~facts.is_word, -math.inf)


def forbid_stutter(log_probs: Tensor, beams: Beams, may_stutter: Tensor) -> None:
    """Rule out "sheep sheep", "sheep and sheep" and "a sheep and a sheep"."""
    said = beams.said(at_least=4)
    of_phrase = said[..., -3].masked_fill(said[..., -4] != said[..., -1], PAD)
    echoes = torch.cat([said[..., -2:], of_phrase[..., None]], -1)
    log_probs.scatter_(-1, echoes.masked_fill(may_stutter[echoes], PAD), -math.inf)


def best_moves(log_probs: Tensor, beams: Beams, how: SearchSettings) -> Move:
    """Beam search. A finished caption has one move, to stay as it is, so it lasts until it is outranked."""
    k = min(how.beams, log_probs.size(-1))
    gains, tokens = log_probs.topk(k) if k > 1 else log_probs.max(-1, keepdim=True)  # [B,N,k]
    staying = torch.where(torch.arange(k, device=gains.device) == 0, 0.0, -math.inf)
    gains = torch.where(beams.done[..., None], staying, gains)
    lengths = beams.length + ~beams.done
    ranks = ((beams.total[..., None] + gains) / lengths[..., None] ** how.length_penalty).flatten(1)
    best = ranks.topk(min(how.beams, ranks.size(1))).indices
    return Move(best // k, tokens.flatten(1).gather(1, best), gains.flatten(1).gather(1, best))


def drawn_moves(log_probs: Tensor, beams: Beams, how: SearchSettings, noise: Tensor) -> Move:
    """Sampling, by inverting the cumulative distribution at uniform `noise` [B,N]."""
    own = torch.arange(how.beams, device=noise.device).expand_as(noise)
    parent = own if log_probs.size(1) == how.beams else torch.zeros_like(own)  # the first step has one beam
    log_probs = log_probs.expand(-1, how.beams, -1)
    cumulative = _narrowed(log_probs, how).cumsum(-1)
    token = torch.searchsorted(cumulative, (1 - noise[..., None]) * cumulative[..., -1:])
    return Move(parent, token[..., 0], log_probs.gather(-1, token)[..., 0].masked_fill(beams.done, 0))


def _narrowed(log_probs: Tensor, how: SearchSettings) -> Tensor:
    """Weights [B,N,V] to draw by, after the temperature, top-k and top-p."""
    probs = (log_probs / how.temperature).softmax(-1).nan_to_num(0)
    if not how.top_k and how.top_p == 1:
        return probs
    top = probs.topk(min(how.top_k or probs.size(-1), probs.size(-1)))
    share = top.values / top.values.sum(-1, keepdim=True)
    likelier = share.cumsum(-1) - share
    return torch.zeros_like(probs).scatter(-1, top.indices, top.values * (likelier < how.top_p))
