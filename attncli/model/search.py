"""The one search: greedy, beam and sampling, for one model or an ensemble."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from attncli.base.devices import Runtime
from attncli.data.text import END, PAD, UNKNOWN
from attncli.model.captioner import Captioner
from attncli.model.decoding import Decoding
from attncli.model.graphs import Graphed


class Found(NamedTuple):
    ids: list[int]  # without the end token
    score: float


class Searcher:
    """Runs `search` on a device, optionally as one CUDA graph for each batch size."""

    def __init__(self, captioners: Sequence[Captioner], how: Decoding, runtime: Runtime) -> None:
        def run(noise: Tensor | None, *features: Tensor) -> tuple[Tensor, Tensor]:
            with runtime.compute():
                return search(captioners, features, how, noise, stop_early=not runtime.graphs)

        self._captioners, self._how, self._runtime = captioners, how, runtime
        self._run = Graphed(run) if runtime.graphs else run

    @property
    def batch_size(self) -> int:
        return max(1, (1536 if self._runtime.cuda else 384) // max(self._how.lanes, 3))

    def __call__(self, features: Sequence[Tensor], keys: Sequence[Sequence[int]] = ()) -> list[list[Found]]:
        """Each image's best captions. Sampling seeds each image with its own key, whatever the batch."""
        how, noise = self._how, None
        if how.sample:
            shape = how.lanes, how.max_length + 1
            draws = [np.random.default_rng([how.seed, *key]).random(shape, np.float32) for key in keys]
            noise = self._runtime.put(torch.from_numpy(np.stack(draws)))
        for captioner in self._captioners:
            captioner.eval()
        tokens, scores = (x[:, : how.n_best].tolist() for x in self._run(noise, *features))
        return [
            [
                Found([word for word in ids if word not in (PAD, END)], score)
                for rank, (ids, score) in enumerate(zip(*image, strict=True))
                if rank == 0 or score > -math.inf
            ]
            for image in zip(tokens, scores, strict=True)
        ]


@torch.no_grad()
def search(
    captioners: Sequence[Captioner],
    features: Sequence[Tensor],
    how: Decoding,
    noise: Tensor | None = None,
    stop_early: bool = True,
) -> tuple[Tensor, Tensor]:
    """Captions [B,N,T] and their scores [B,N], best first, from each captioner's features [B,h,w,C].

    Sampling takes uniform `noise` [B,N,max_length+1]. A finished caption keeps its place in the beam while
    nothing outranks it, so the other images of a batch cannot change a result. At `max_length`, captions
    that do not end there are cut, and rank last. Only `stop_early` makes the host wait for the device.
    """
    images, lanes, device = features[0].size(0), how.lanes, features[0].device
    started = [c.decoder.start(c.see(f), 1) for c, f in zip(captioners, features, strict=True)]
    memories, states = [memory for memory, _ in started], [state for _, state in started]
    embedders = [_embedder(c, images * lanes * min(how.max_length, 12)) for c in captioners]
    # All lanes would agree at the first step, so it takes only one.
    tokens = torch.full((images, 1, 1), END, device=device)
    total, length = torch.zeros(2, images, 1, device=device)
    done = torch.zeros(images, 1, dtype=torch.bool, device=device)
    first = torch.arange(images, device=device)[:, None]

    for t in range(how.max_length + 1):
        each = []
        for i, captioner in enumerate(captioners):
            x = embedders[i](tokens[..., -1])
            hidden, states[i], _ = captioner.decoder.step(x, t, memories[i], states[i])
            each.append(captioner.logits(hidden).log_softmax(-1, dtype=torch.float32))
        log_probs = each[0] if len(each) == 1 else torch.stack(each).logsumexp(0) - math.log(len(each))
        _forbid(log_probs, tokens[..., 1:], how)

        if noise is not None:
            parent = torch.arange(lanes, device=device).expand(images, -1) % tokens.size(1)
            log_probs = log_probs.expand(-1, lanes, -1)
            word = _draw(log_probs, noise[..., t], how)
            gain = log_probs.gather(-1, word[..., None])[..., 0].masked_fill(done, 0)
        else:
            parent, word, gain = _extend(log_probs, total, length, done, how)

        rows = (parent + first * tokens.size(1)).flatten()
        tokens, total, length, done = (_reorder(x, rows) for x in (tokens, total, length, done))
        if noise is None or t == 0:
            states = [tuple(_reorder(part, rows) for part in state) for state in states]
        total = total + gain
        length = length + ~done
        word = word.masked_fill(done | total.isinf(), PAD)
        done = done | (word == END) | total.isinf()
        tokens = torch.cat([tokens, word[..., None]], -1)
        if stop_early and (tokens.is_cpu or t % 4 == 3) and done.all():
            break

    scores = total / length**how.length_penalty
    order = (scores - 1e4 * ~done).argsort(dim=1, descending=True, stable=True)
    words = tokens[..., 1 : how.max_length + 1]
    return words.gather(1, order[..., None].expand_as(words)), scores.gather(1, order)


def _embedder(captioner: Captioner, expected_words: int) -> Callable[[Tensor], Tensor]:
    """A large search reads more words than the vocabulary has, so it embeds each of those just once."""
    size = len(captioner.embedding)
    if expected_words < size:
        return captioner.embed
    table = captioner.embed(torch.arange(size, device=captioner.embedding.device))
    return lambda words: table.index_select(0, words.flatten()).unflatten(0, words.shape)


def _reorder(x: Tensor, rows: Tensor) -> Tensor:
    return x.flatten(0, 1).index_select(0, rows).unflatten(0, (x.size(0), -1))


def _forbid(log_probs: Tensor, said: Tensor, how: Decoding) -> None:
    """Rule out, in log_probs [B,N,V], the words that may not follow `said` [B,N,t]."""
    t, n = said.size(-1), how.no_repeat
    log_probs[..., PAD].fill_(-math.inf)
    if not how.allow_unknown:
        log_probs[..., UNKNOWN].fill_(-math.inf)
    if t < how.min_length:
        log_probs[..., END].fill_(-math.inf)
    if n and t >= n:
        grams = said.unfold(-1, n, 1)  # [B,N,t-n+1,n]
        repeats = (grams[..., :-1] == said[..., None, t - n + 1 :]).all(-1)
        log_probs.scatter_(-1, grams[..., -1].masked_fill(~repeats, PAD), -math.inf)


def _extend(
    log_probs: Tensor, total: Tensor, length: Tensor, done: Tensor, how: Decoding
) -> tuple[Tensor, Tensor, Tensor]:
    """The best continuations: for each, the beam it extends, its word and that word's log-probability."""
    k = min(how.lanes, log_probs.size(-1))
    gains, words = log_probs.topk(k) if k > 1 else log_probs.max(-1, keepdim=True)  # [B,N,k]
    unchanged = torch.where(torch.arange(k, device=gains.device) == 0, 0.0, -math.inf)
    gains = torch.where(done[..., None], unchanged, gains)
    ranks = (total[..., None] + gains) / (length + ~done)[..., None] ** how.length_penalty
    best = ranks.flatten(1).topk(min(how.lanes, ranks.size(1) * k)).indices
    return best // k, words.flatten(1).gather(1, best), gains.flatten(1).gather(1, best)


def _draw(log_probs: Tensor, noise: Tensor, how: Decoding) -> Tensor:
    """Sample words [B,N] by inverting the cumulative distribution at `noise` [B,N]."""
    probs = (log_probs / how.temperature).softmax(-1).nan_to_num(0)
    if how.top_k or how.top_p < 1:
        top = probs.topk(min(how.top_k or probs.size(-1), probs.size(-1)))
        share = top.values / top.values.sum(-1, keepdim=True)
        kept = top.values * (share.cumsum(-1) - share < how.top_p)
        probs = torch.zeros_like(probs).scatter(-1, top.indices, kept)
    cumulative = probs.cumsum(-1)
    target = (1 - noise[..., None]) * cumulative[..., -1:]
    return torch.searchsorted(cumulative, target)[..., 0]
