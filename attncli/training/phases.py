"""The two ways to learn from a batch: by copying the true captions, and by self-critical sampling."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from attncli.api import pack
from attncli.base.devices import Runtime
from attncli.data.batches import Row
from attncli.data.corpus import Item
from attncli.features.extractor import FeatureExtractor
from attncli.model.captioner import Captioner
from attncli.model.packed import Captions, PackedCaptions
from attncli.search.searcher import Searcher, search_settings
from attncli.training.learner import Learner
from attncli.training.objective import Objective
from attncli.training.rewards import Reward
from attncli.training.settings import Settings

# Self-critical samples are sharpened, or label smoothing would put a random word in most of them.
_TEMPERATURE = 0.7
_COMPILED_STEPS = 8  # with --compile, captions are padded to a multiple of this, so that few shapes occur
_WARM_UP_STEPS = 100


class Step(NamedTuple):
    batch: Sequence[Row]  # of all processes together
    rows: Sequence[Row]  # this one's
    items: Sequence[Item]  # of those rows
    inputs: Tensor  # for those rows
    weight: float  # of this process's loss
    number: int  # within the phase
    steps: int  # that the phase has

    @property
    def rate(self) -> float:
        """The share of the peak learning rate: a short warm-up, then a straight line down to zero."""
        warm_up = min(_WARM_UP_STEPS, self.steps / 10 + 1)
        return min((self.number + 1) / warm_up, 1 - self.number / self.steps)


class Phase(Protocol):
    name: str
    measure: str  # what `learn` returns
    epochs: int
    learner: Learner

    def learn(self, step: Step) -> Tensor | float:
        """Take one step. Returns this process's term of the batch's mean `measure`."""


class Supervised:
    name, measure = "supervised", "loss"

    def __init__(self, model: Captioner, settings: Settings, runtime: Runtime, distributed: bool) -> None:
        self._settings, self._runtime, self.epochs = settings, runtime, settings.epochs or 0
        model.set_dropout(settings.feature_dropout, settings.dropout)
        objective = Objective(model, settings.label_smoothing)
        self.learner = Learner(objective, runtime, settings.weight_decay, settings.averaging, distributed)

    def learn(self, step: Step) -> Tensor | float:
        tokens = sum(len(caption) + 1 for row in step.batch for caption in row.captions)
        final_rate = self._settings.scheduled_sampling
        self.learner.objective.train()
        return self.learner.step(
            step.inputs,
            _packed([row.captions for row in step.rows], self._runtime),
            step.weight / tokens,
            self._settings.lr * step.rate,
            step.number,
            guess_rate=final_rate * step.number / step.steps if final_rate else None,
        )


class SelfCritical:
    """Samples captions, and makes those that beat the picture's other samples on a reward likelier."""

    name, measure = "self-critical", "reward"

    def __init__(
        self,
        model: Captioner,
        reward: Reward,
        settings: Settings,
        runtime: Runtime,
        distributed: bool,
    ) -> None:
        self._model, self._reward, self._runtime = model, reward, runtime
        self.epochs, self._lr = settings.scst_epochs or 0, settings.scst_lr
        model.set_dropout(0, 0)
        objective = Objective(model, temperature=_TEMPERATURE)
        self.learner = Learner(objective, runtime, 0, settings.averaging, distributed)
        self._sample = sampler(model, settings, runtime)

    def learn(self, step: Step) -> Tensor | float:
        vision = self._model.vision
        features = FeatureExtractor(vision, self._runtime)(step.inputs) if vision.learns else step.inputs
        found = self._sample([features], [(step.number, row.image) for row in step.rows])
        samples = [sorted((sample.ids for sample in image), key=len, reverse=True) for image in found]
        rewards = torch.tensor([self._reward(*pair) for pair in zip(step.items, samples, strict=True)])
        n = rewards.size(1)
        advantages = (rewards - rewards.mean(1, keepdim=True)) * n / (n - 1)  # against the others' mean

        captions = _packed(samples, self._runtime)
        weights = pack(advantages[..., None].expand(-1, -1, len(captions.lanes)), captions.lanes)
        self.learner.objective.train()
        for layer in self._model.language.modules():
            if isinstance(layer, nn.Dropout):  # learn the very distribution that was sampled
                layer.eval()
        scale = step.weight / len(step.batch)
        self.learner.step(step.inputs, captions, scale / n, self._lr * step.rate, step.number, weights)
        return 100 * scale * rewards.mean(1).sum().item()


def sampler(model: Captioner, settings: Settings, runtime: Runtime) -> Searcher:
    """It forbids nothing, or the model could move probability onto what is forbidden for free."""
    anything = {"min_length": 0, "no_repeat": 0, "allow_unknown": True}
    draws = {
        "sample": True,
        "temperature": _TEMPERATURE,
        "n_best": settings.scst_samples,
        "seed": settings.seed,
    }
    return Searcher([model], search_settings(model, **anything, **draws), runtime)


def _packed(images: Captions, runtime: Runtime) -> PackedCaptions:
    if not runtime.compile:
        return PackedCaptions.tight(images)
    steps = max(len(captions[0]) for captions in images) + 1
    return PackedCaptions.padded(images, math.ceil(steps / _COMPILED_STEPS) * _COMPILED_STEPS)
