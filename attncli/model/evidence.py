"""Where in a picture the evidence for each word is.

A decoder attends before it says a word, so its weights cannot tell "dog" from "girl". By Bayes' rule,
p(cell | word) ∝ attention(cell) · p(word | only that cell was read). Only the public contracts are used.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from attncli.api import State
from attncli.base.devices import Runtime
from attncli.model.boxes import placed
from attncli.model.captioner import Captioner
from attncli.model.language import LanguageModel
from attncli.model.packed import PackedCaptions
from attncli.model.views import merged, views_of
from attncli.model.vision import VisionEncoder
from attncli.text.vocabulary import END, UNKNOWN

_CARRY = 0.5  # of the evidence for the token before, since "red" helps to find "red ball"
_TRUST = 0.7  # the likelihood's exponent, as a model never learnt from lone cells
_FAINTEST = 0.05  # evidence that varies less than 1 over the cells is amplified, down to this spread
_FLOOR = 0.1  # the share of the prior that is spread evenly, since attention can be all on one cell


class Evidence(NamedTuple):
    maps: np.ndarray  # [T,H,W], each summing to 1
    support: np.ndarray  # [T] from 0 to 1: how much of the token's surprise the picture takes away


class _Likelihoods(NamedTuple):
    """Log-probabilities of each of T tokens, for B pictures in V views."""

    given_cell: Tensor  # [B,T,V,h,w]
    given_view: Tensor  # [B,T,V]
    given_others: Tensor  # [B,T,K]
    attention: Tensor  # [B,T,V,h,w], of the last layer


@torch.no_grad()
def find_evidence(
    model: Captioner, features: Tensor, captions: list[list[int]], runtime: Runtime
) -> list[Evidence]:
    """For one caption of each picture, from the features [B,V,h,w,C] of its `views_of`."""
    packed = PackedCaptions.padded([[caption] for caption in captions]).to(runtime)
    with runtime.compute():
        found = _likelihoods(model.eval(), features, packed.tokens[:, :-1], packed.targets[:, :-1])
    maps = _maps(_posterior(found), model.vision, features[:, 0])
    support = (_support(found) * (packed.targets[:, :-1] != UNKNOWN)).cpu().numpy()
    return [Evidence(maps[b, : len(ids)], support[b, : len(ids)]) for b, ids in enumerate(captions)]


def _likelihoods(model: Captioner, features: Tensor, tokens: Tensor, targets: Tensor) -> _Likelihoods:
    """Step through captions [B,T]. Each cell and each view is read with the whole picture's state."""
    language, (pictures, views, height, width) = model.language, features.shape[:4]
    cells = model.projector(features.flatten(0, 1))
    of_views, state = language.decoder.start(cells, 1)
    of_cells, _ = language.decoder.start(_each_alone(language, cells), 1)
    others = _other_pictures(model, features[:, 0])
    of_others, others_state = language.decoder.start(model.projector(others.flatten(0, 1)), 1)

    def read(t: int, memory: Any, state: State, copies: int) -> tuple[Tensor, State, Tensor]:
        """For `copies` memories of each picture: the log-probability, the next state and the weights."""
        x = language.embed(tokens[:, t, None]).repeat_interleave(copies, 0)
        hidden, state, reads = language.decoder.step(x, t, memory, state)
        log_probs = language.logits(hidden[:, 0]).log_softmax(-1, dtype=torch.float32)
        return log_probs.gather(1, targets[:, t, None].repeat_interleave(copies, 0)), state, reads[-1].weights

    steps, grid = [], (pictures, views, height, width)
    for t in range(tokens.size(1)):
        whole = tuple(part[::views] for part in state)
        given_cell, _, _ = read(t, of_cells, _copied(whole, views * height * width), views * height * width)
        given_view, state, weights = read(t, of_views, _copied(whole, views), views)
        given_others, others_state, _ = read(t, of_others, others_state, others.size(1))
        steps.append(
            (
                given_cell.view(grid),
                given_view.view(pictures, views),
                given_others.view(pictures, -1),
                weights.reshape(grid),
            )
        )
    return _Likelihoods(*(torch.stack(parts, 1).float() for parts in zip(*steps, strict=True)))


def _copied(state: State, times: int) -> State:
    return tuple(part.repeat_interleave(times, 0) for part in state)


def _other_pictures(model: Captioner, features: Tensor) -> Tensor:
    """For pictures [B,h,w,C], K that stand for any other: the model's prototypes, or else the average one."""
    if model.familiarity:
        cells = model.familiarity.typical_cells(features.float().mean((1, 2)))
    else:
        cells = model.projector.mean.expand(len(features), 1, -1)
    return cells[:, :, None, None].expand(-1, -1, *features.shape[1:])


def _each_alone(language: LanguageModel, cells: Tensor) -> Tensor:
    """Cells [B,h,w,D] as B·h·w pictures of one cell; or filled with it, for plugins that need the grid."""
    alone = cells.flatten(0, 2)[:, None, None]
    decoder, opening = language.decoder, language.embed(torch.full((1, 1), END, device=cells.device))
    try:
        memory, own_state = decoder.start(alone[:1], 1)
        _, state = decoder.start(cells[:1], 1)
        fits = [part.shape for part in own_state] == [part.shape for part in state]
        if fits and decoder.step(opening, 0, memory, state)[0].isfinite().all():
            return alone
    except Exception:  # such as an attention that keeps its five best cells
        pass
    return alone.expand(-1, *cells.shape[1:]).contiguous()


def _posterior(found: _Likelihoods) -> Tensor:
    """p(view, cell | the tokens up to each one): [B,T,V,h,w]."""
    evidence = found.given_cell.clone()
    for t in range(1, evidence.size(1)):
        evidence[:, t] += _CARRY * evidence[:, t - 1]
    attention = found.attention / found.attention.sum((-2, -1), keepdim=True).clamp(min=1e-9)
    in_view = (1 - _FLOOR) * attention + _FLOOR / attention.shape[-2:].numel()
    # The prior is the geometric mean of the attention within a view, and to that place in the whole picture.
    in_whole = views_of(in_view[:, :, 0].permute(0, 2, 3, 1), in_view.size(2)).permute(0, 4, 1, 2, 3)
    spread = evidence.flatten(2).std(-1).clamp(min=_FAINTEST)[..., None, None, None]
    scores = evidence * (1 / spread).clamp(min=_TRUST) + (in_view * in_whole).log() / 2
    return scores.flatten(2).softmax(-1).view_as(scores)


def _maps(shares: Tensor, vision: VisionEncoder, features: Tensor) -> np.ndarray:
    """Shares [B,T,V,h,w] of the cells of pictures [B,h,w,C] to maps [B,T,H,W]."""
    if not vision.encoder.has_boxes:
        return merged(shares, vision.encoder.cell_offset).cpu().numpy()
    pictures = zip(shares[:, :, 0].cpu().numpy(), features, strict=True)
    return np.stack([placed(weights, vision.boxes(own)) for weights, own in pictures])


def _support(found: _Likelihoods) -> Tensor:
    """(1 - b/p)·(1 - log p / log b) [B,T], for probabilities p in the best view and b on other pictures."""
    baseline = found.given_others.quantile(0.75, -1)  # the mean would follow the one that has the thing
    gain = (found.given_view.amax(-1) - baseline).clamp(min=0)
    surprise = (-baseline).clamp(min=1e-6)
    return (1 - (-gain).exp()) * gain / surprise
