"""The one search: greedy, beam and sampling, for one model or an ensemble."""

import math
from collections.abc import Callable, Sequence
from typing import Any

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


def decode_step(
    language: LanguageModel, last: Tensor, t: int, memory: Any, state: State
) -> tuple[Tensor, State]:
    """Each beam's last token [B,N] to log-probabilities [B,N,V], and the next state."""
    hidden, state, _ = language.decoder.step(language.embed(last), t, memory, state)
    return language.logits(hidden).log_softmax(-1, dtype=torch.float32), state


@torch.no_grad()
def search(
    models: Sequence[Captioner],
    features: Sequence[Tensor],
    how: SearchSettings,
    facts: TokenFacts,
    noise: Tensor | None = None,
    stop_early: bool = True,
    step: Callable[..., tuple[Tensor, State]] = decode_step,
) -> tuple[Tensor, Tensor]:
    """Captions [B,N,T] and their scores [B,N], best first, from each model's features [B,h,w,C].

    Sampling takes uniform `noise` [B,N,steps]. The other images
    of a batch cannot change a result. Only `stop_early` makes the host wait for the device.
    """
    speakers = [_Speaker(model, own, step) for model, own in zip(models, features, strict=True)]
    beams = Beams.start(features[0].size(0), features[0].device)
    for t in range(how.steps):
        log_probs = _vote([speaker.next_token(beams.tokens[..., -1], t) for speaker in speakers])
        forbid(log_probs, beams, how)
        forbid_stutter(log_probs, beams.said, facts.may_stutter)
        if noise is None:
            move = best_moves(log_probs, beams, how)
        else:
            move = drawn_moves(log_probs, beams, how, noise[..., t])
        beams = beams.extend(move, facts.is_word, how.max_length)
        for speaker in speakers:
            speaker.follow(move.parent)
        may_ask = stop_early and (log_probs.is_cpu or (t + 1) % _GPU_CHECK_STEPS == 0)
        if may_ask and beams.done.all():
            break
    return beams.ranked(how.length_penalty)


class _Speaker:
    """One model's memory of the images, and its state for each beam."""

    def __init__(self, model: Captioner, features: Tensor, step: Callable[..., tuple[Tensor, State]]) -> None:
        self._language, self._step = model.language, step
        self._memory, self._state = model.language.decoder.start(model.projector(features), 1)

    def next_token(self, last: Tensor, t: int) -> Tensor:
        """Each beam's last token [B,N] to log-probabilities [B,N,V]."""
        log_probs, self._state = self._step(self._language, last, t, self._memory, self._state)
        return log_probs

    def follow(self, parents: Tensor) -> None:
        self._state = tuple(follow(part, parents) for part in self._state)


def _vote(log_probs: list[Tensor]) -> Tensor:
    """The logarithm of the models' mean probability."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))
