"""The one search: greedy, beam and sampling, for one model or an ensemble."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from attncli.api import State
from attncli.model.captioner import Captioner
from attncli.model.language import LanguageModel
from attncli.search.beams import Beams, follow
from attncli.search.moves import best_moves, drawn_moves, forbid, forbid_stutter
from attncli.search.settings import SearchSettings
from attncli.search.vocabulary import TokenFacts

_GPU_CHECK_STEPS = 4  # asking a GPU whether all captions are done makes the host wait


class Position(NamedTuple):
    """How far a search has come."""

    beams: Beams
    states: list[State]  # each model's


class Advanced(NamedTuple):
    position: Position
    parents: Tensor  # [B,N], the beam that each one continues
    looked: Tensor  # [B,N,L], the first model's last attention, for those parents


def decode_step(
    language: LanguageModel, last: Tensor, t: int, memory: Any, state: State
) -> tuple[Tensor, State, Tensor]:
    """Each beam's last token [B,N] to log-probabilities [B,N,V], the next state, and the weights [B,N,L]."""
    hidden, state, reads = language.decoder.step(language.embed(last), t, memory, state)
    return language.logits(hidden).log_softmax(-1, dtype=torch.float32), state, reads[-1].weights


@torch.no_grad()
def search(
    models: Sequence[Captioner],
    features: Sequence[Tensor],
    how: SearchSettings,
    facts: TokenFacts,
    noise: Tensor | None = None,
    stop_early: bool = True,
    step: Callable[..., Any] = decode_step,
) -> tuple[Tensor, Tensor]:
    """Captions [B,N,T] after the prefix and their scores [B,N], best first, from each model's [B,h,w,C].

    Sampling takes uniform `noise` [B,N,steps]. The other images
    of a batch cannot change a result. Only `stop_early` makes the host wait for the device.
    """
    memories, position = begin(models, features, facts)
    for t in range(how.steps):
        draws = None if noise is None else noise[..., t]
        position = advance(models, memories, position, how, facts, draws, step).position
        may_ask = stop_early and (features[0].is_cpu or (t + 1) % _GPU_CHECK_STEPS == 0)
        if may_ask and position.beams.done.all():
            break
    order, scores = position.beams.ranked(how.length_penalty)
    return follow(position.beams.tokens[..., len(facts.opening) :], order), scores


def begin(
    models: Sequence[Captioner], features: Sequence[Tensor], facts: TokenFacts
) -> tuple[list[Any], Position]:
    """Each model's memory of the images, and one beam for each image that has said the opening tokens."""
    beams, memories, states = Beams.start(features[0].size(0), facts.opening), [], []
    for model, own in zip(models, features, strict=True):
        language = model.language
        memory, state = language.decoder.start(model.projector(own), 1)
        for t in range(len(facts.opening) - 1):
            _, state, _ = language.decoder.step(language.embed(beams.tokens[..., t]), t, memory, state)
        memories.append(memory)
        states.append(state)
    return memories, Position(beams, states)


def advance(
    models: Sequence[Captioner],
    memories: Sequence[Any],
    position: Position,
    how: SearchSettings,
    facts: TokenFacts,
    noise: Tensor | None = None,
    step: Callable[..., Any] = decode_step,
) -> Advanced:
    """One more token for each beam: the best, or one drawn at uniform `noise` [B,N]."""
    beams = position.beams
    last, t = beams.tokens[..., -1], beams.tokens.size(-1) - 1
    speakers = zip(models, memories, position.states, strict=True)
    votes, states, looks = zip(
        *(step(model.language, last, t, memory, state) for model, memory, state in speakers), strict=True
    )
    log_probs = _vote(votes)
    forbid(log_probs, beams, how, facts)
    forbid_stutter(log_probs, beams, facts.may_stutter)
    move = best_moves(log_probs, beams, how) if noise is None else drawn_moves(log_probs, beams, how, noise)
    followed = [tuple(follow(part, move.parent) for part in state) for state in states]
    beams = beams.extend(move, facts.is_word, how.max_length)
    return Advanced(Position(beams, followed), move.parent, looks[0])


def _vote(log_probs: Sequence[Tensor]) -> Tensor:
    """The logarithm of the models' mean probability."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(list(log_probs)).logsumexp(0) - math.log(len(log_probs))
