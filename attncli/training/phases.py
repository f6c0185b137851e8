"""The two ways to learn from a batch: by copying the true captions, and by self-critical sampling."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from attncli.api import pack
from attncli.base.devices import Runtime
from attncli.data.batches import Row, Text, make_rows
from attncli.data.corpus import Item
from attncli.data.text import END, RESERVED
from attncli.metrics.cider import CiderD, Grams, count_grams
from attncli.model.decoding import Decoding
from attncli.model.network import Network
from attncli.model.search import Searcher
from attncli.model.vision import Encoding
from attncli.training.distributed import Group
from attncli.training.learner import Learner
from attncli.training.settings import Settings

# Self-critical samples are sharpened, or label smoothing would put a random word in most of them.
_TEMPERATURE = 0.7
_GRAPH_STEPS = 6  # under CUDA graphs, captions are padded to a multiple of this


class Supervised:
    name, measure = "supervised", "loss"

    def __init__(
        self, network: Network, items: Sequence[Item], settings: Settings, runtime: Runtime, group: Group
    ):
        self.network, self.items, self.settings, self.runtime, self.group = (
            network,
            items,
            settings,
            runtime,
            group,
        )
        self.epochs, self.lr = settings.epochs or 0, settings.lr
        self.rows = make_rows(map(network.vocabulary.encode, item.captions) for item in items)
        self.learner = Learner(
            network,
            runtime,
            settings.label_smoothing,
            settings.weight_decay,
            settings.averaging,
            group.size > 1,
        )
        network.captioner.dropout = settings.dropout
        network.captioner.feature_dropout = settings.feature_dropout

    def own_rows(self, batch: Sequence[Row]) -> Sequence[Row]:
        """This rank's part. A rank with none still has to step, so it takes a row that counts for nothing."""
        return self.group.share(batch) or batch[:1]

    def step(self, batch: Sequence[Row], inputs: Tensor, number: int, steps: int) -> Tensor | float:
        """Learn from step `number` of `steps`. Returns this rank's term of the mean `measure`."""
        words = sum(len(caption) + 1 for row in batch for caption in row.captions)
        sampling = self.settings.scheduled_sampling
        self.learner.objective.train()
        return self.learner.step(
            inputs,
            self._text([row.captions for row in self.own_rows(batch)]),
            self._share(batch) / words,
            self._rate(number, steps),
            number,
            own_words=sampling * number / steps if sampling else None,
        )

    def _share(self, batch: Sequence[Row]) -> float:
        """DistributedDataParallel takes the ranks' mean, and we want their sum."""
        return self.group.size * (self.group.rank < len(batch))

    def _rate(self, number: int, steps: int) -> float:
        """A short warm-up, then a straight line down to zero."""
        return self.lr * min((number + 1) / min(100, steps / 10 + 1), 1 - number / steps)

    def _text(self, images: Sequence[Sequence[Sequence[int]]]) -> Text:
        if not self.runtime.graphs:
            return Text.of(images)
        longest = max(len(captions[0]) for captions in images) + 1
        return Text.of(images, (max(map(len, images)), math.ceil(longest / _GRAPH_STEPS) * _GRAPH_STEPS))


class _OnPolicy(Decoding):
    """Forbidding the unknown word in samples would let the model move probability onto it for free."""

    allow_unknown = True


class SelfCritical(Supervised):
    """Samples captions, and makes those that beat the image's other samples on CIDEr-D likelier."""

    name, measure = "self-critical", "reward"

    def __init__(
        self, network: Network, items: Sequence[Item], settings: Settings, runtime: Runtime, group: Group
    ):
        super().__init__(network, items, replace(settings, label_smoothing=0, weight_decay=0), runtime, group)
        self.epochs, self.lr = settings.scst_epochs or 0, settings.scst_lr
        network.captioner.dropout = network.captioner.feature_dropout = 0.0
        self._cider = CiderD([_grams(words) for words in item.captions] for item in items)
        longest = network.decoding().max_length
        self.learner.objective.temperature = _TEMPERATURE
        how = _OnPolicy(
            min_length=0,
            sample=True,
            temperature=_TEMPERATURE,
            n_best=settings.scst_samples,
            max_length=longest,
            seed=settings.seed,
        )
        self._sample = Searcher([network.captioner], how, runtime)

    def step(self, batch: Sequence[Row], inputs: Tensor, number: int, steps: int) -> Tensor | float:
        rows, vision = self.own_rows(batch), self.network.vision
        features = Encoding(vision, self.runtime)(inputs) if vision.learns else inputs
        found = self._sample([features], [(number, row.image) for row in rows])
        samples = [sorted((sample.ids for sample in image), key=len, reverse=True) for image in found]
        rewards = torch.tensor([self._rewards(row, image) for row, image in zip(rows, samples, strict=True)])
        n = rewards.size(1)
        advantages = (rewards - rewards.mean(1, keepdim=True)) * n / (n - 1)  # against the others' mean

        text = self._text(samples)
        weights = pack(advantages[..., None].expand(-1, -1, len(text.lanes)), text.lanes)
        self.learner.objective.train()
        for layer in self.network.captioner.modules():
            if isinstance(layer, nn.Dropout):  # learn the very distribution that was sampled
                layer.eval()
        share = self._share(batch) / len(batch)
        self.learner.step(inputs, text, share / n, self._rate(number, steps), number, weights)
        return 100 * share * rewards.mean(1).sum().item()

    def _rewards(self, row: Row, samples: list[list[int]]) -> list[float]:
        candidates = (_grams(self.network.vocabulary.decode(ids)) for ids in samples)
        return self._cider.scores(candidates, [_grams(words) for words in self.items[row.image].captions])


def _grams(words: Sequence[str]) -> Grams:
    """The end counts as a word, or a caption would gain by stopping at "with a"."""
    return count_grams([*words, RESERVED[END]])
