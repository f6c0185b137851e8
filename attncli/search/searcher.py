"""Running the search on a device, from features to lists of numbers."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from attncli.base import settings, terminal
from attncli.base.compiling import compiled
from attncli.base.devices import Runtime
from attncli.model.captioner import Captioner
from attncli.search.loop import decode_step, search
from attncli.search.settings import SearchSettings
from attncli.search.vocabulary import TokenFacts
from attncli.text.vocabulary import END, PAD


class Found(NamedTuple):
    ids: list[int]  # without the end token
    score: float


def search_settings(model: Captioner, **given: Any) -> SearchSettings:
    """The user's values over the model's own."""
    return settings.build(SearchSettings, model.search_defaults | given)


class Searcher:
    """Searches with one model or an ensemble."""

    def __init__(self, models: Sequence[Captioner], how: SearchSettings, runtime: Runtime) -> None:
        self._models, self._how, self._runtime = models, how, runtime
        self._facts = TokenFacts.of(models[0], how, runtime.device)
        # No CUDA graphs: a state may grow at each step, and a replay overwrites what the last one returned.
        self._step = compiled(decode_step) if runtime.compile else decode_step

    @property
    def batch_size(self) -> int:
        beams_at_once = 1536 if self._runtime.cuda else 384
        return max(1, beams_at_once // max(self._how.beams, 3))

    def __call__(self, features: Sequence[Tensor], keys: Sequence[Sequence[int]] = ()) -> list[list[Found]]:
        """Each image's best captions, from each model's features [B,h,w,C].

        Sampling seeds each image with its own key, whatever the batch.
        """
        for model in self._models:
            model.eval()
        noise = self._noise(keys) if self._how.sample else None
        with self._runtime.compute():
            tokens, scores = search(self._models, features, self._how, self._facts, noise, step=self._step)
        n = self._how.n_best
        return [_found(*image) for image in zip(tokens[:, :n].tolist(), scores[:, :n].tolist(), strict=True)]

    def best_texts(self, batches: Iterable[Sequence[Tensor]], total: int) -> list[str]:
        """The best caption of each of `total` images, from batches of each model's features."""
        texts: list[str] = []
        with terminal.progress("Captioning", total) as advance:
            for features in batches:
                keys = [(len(texts) + index,) for index in range(len(features[0]))]
                texts += [self._models[0].spell(best.ids).text for best, *_ in self(features, keys)]
                advance(len(keys))
        return texts

    def mean_probability(self, found: Found) -> float:
        """The geometric mean over a caption's tokens, its end included."""
        length = len(found.ids) + 1
        return math.exp(found.score * length**self._how.length_penalty / length)

    def _noise(self, keys: Sequence[Sequence[int]]) -> Tensor:
        shape = self._how.beams, self._how.steps
        draws = [np.random.default_rng([self._how.seed, *key]).random(shape, np.float32) for key in keys]
        return self._runtime.put(torch.from_numpy(np.stack(draws)))


def _found(captions: list[list[int]], scores: list[float]) -> list[Found]:
    """The best, and those of the rest that are possible: there may be more beams than captions."""
    best, *rest = (
        Found([token for token in ids if token not in (PAD, END)], score)
        for ids, score in zip(captions, scores, strict=True)
    )
    return [best, *(found for found in rest if found.score > -math.inf)]
