"""What a self-critical sample earns. Higher is better."""

import statistics
from collections.abc import Sequence

from attncli import registry
from attncli.base.cider import CiderD
from attncli.data.corpus import Item
from attncli.data.truths import truths_of
from attncli.model.captioner import Captioner
from attncli.scoring.metrics import Meter
from attncli.scoring.texts import RewardedText, reward_grams
from attncli.training.examples import Examples


class AsWrittenReward:
    """CIDEr-D on the model's own tokens, so that case, signs and punctuation count."""

    def __init__(self, model: Captioner, examples: Sequence[Examples]) -> None:
        self._decode = model.vocabulary.decode
        self._tokens = {
            id(item): tokens
            for part in examples
            for item, tokens in zip(part.items, part.tokens, strict=True)
        }
        self._cider = CiderD(list(map(reward_grams, picture)) for picture in self._tokens.values())

    def __call__(self, item: Item, samples: Sequence[list[int]]) -> list[float]:
        candidates = (reward_grams(self._decode(ids)) for ids in samples)
        return self._cider.scores(candidates, list(map(reward_grams, self._tokens[id(item)])))


class MetricReward:
    """A metric plugin on the captions' text."""

    def __init__(self, model: Captioner, items: Sequence[Item], spec: registry.PluginSpec) -> None:
        self._join, self._decode, self._meter = model.tokenizer.join, model.vocabulary.decode, Meter(spec)
        self._truths = dict(zip(map(id, items), truths_of(items, RewardedText), strict=True))
        self._meter.metric.prepare(list(self._truths.values()))

    def __call__(self, item: Item, samples: Sequence[list[int]]) -> list[float]:
        captions = [RewardedText(self._join(self._decode(ids)).text) for ids in samples]
        return self._meter.rewards(self._truths[id(item)], captions)

    def mean(self, captions: Sequence[str]) -> float:
        """×100, of one caption for each of its items."""
        pairs = zip(self._truths.values(), map(RewardedText, captions), strict=True)
        return 100 * statistics.mean(self._meter.rewards(truth, [caption])[0] for truth, caption in pairs)


Reward = AsWrittenReward | MetricReward
