"""Running the search on a device, from features to lists of numbers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from attncli.base import settings, terminal
from attncli.base.compiling import compiled
from attncli.base.devices import Runtime
from attncli.model.captioner import Captioner
from attncli.search.beams import mean_probability
from attncli.search.found import Found, found_in
from attncli.search.loop import decode_step, search
from attncli.search.settings import SearchSettings
from attncli.search.vocabulary import TokenFacts
from attncli.text.prefix import Prefix
from attncli.text.sentence import Sentence


def search_settings(model: Captioner, **given: Any) -> SearchSettings:
    """The user's values over the model's own."""
    return settings.build(SearchSettings, model.search_defaults | given)


class Searcher:
    """Searches with one model or an ensemble."""

    def __init__(self, models: Sequence[Captioner], how: SearchSettings, runtime: Runtime) -> None:
        self._models, self._how, self._runtime = models, how, runtime
        self._prefix = Prefix.of(how.prefix, models[0].tokenizer)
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
        return [
            found_in(*image) for image in zip(tokens[:, :n].tolist(), scores[:, :n].tolist(), strict=True)
        ]

    def best_texts(self, batches: Iterable[Sequence[Tensor]], total: int) -> list[str]:
        """The best caption of each of `total` images, from batches of each model's features."""
        texts: list[str] = []
        with terminal.progress("Captioning", total) as advance:
            for features in batches:
                keys = [(len(texts) + index,) for index in range(len(features[0]))]
                texts += [self.spell(best).text for best, *_ in self(features, keys)]
                advance(len(keys))
        return texts

    def spell(self, found: Found) -> Sentence:
        return self._prefix.spell(self._models[0].vocabulary.decode(found.ids))

    def all_ids(self, found: Found) -> list[int]:
        """With the prefix's."""
        return self._facts.opening[1:].tolist() + found.ids

    def mean_probability(self, found: Found) -> float:
        score, length = torch.tensor([found.score, len(found.ids) + 1], dtype=torch.float64)
        return mean_probability(score, length, self._how.length_penalty).item()

    def _noise(self, keys: Sequence[Sequence[int]]) -> Tensor:
        shape = self._how.beams, self._how.steps
        draws = [np.random.default_rng([self._how.seed, *key]).random(shape, np.float32) for key in keys]
        return self._runtime.put(torch.from_numpy(np.stack(draws)))
