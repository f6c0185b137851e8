"""Turning a run's pictures and texts into the lessons that it learns from, and what it is validated on."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from attncli.base.devices import Runtime
from attncli.base.prefetch import chunks
from attncli.data.corpus import Corpus, Item, even_sample, parts_of
from attncli.features.bridge import Bridge, blind_bridge, paired_bridge
from attncli.features.feeds import Feed, feed_for, mean_cells
from attncli.features.imagined import ImaginedFeed
from attncli.features.patch_only import PatchOnlyFeed
from attncli.features.text import TextEmbedder
from attncli.model.captioner import Captioner
from attncli.model.projector import Projector
from attncli.training import reports
from attncli.training.distributed import Group
from attncli.training.lessons import Lesson
from attncli.training.plan import Plan, training_items
from attncli.training.validation import Validator

_SCALE_SAMPLE = 256  # pictures whose features set each channel's scale
_PAIR_SAMPLE = 1500  # of each data set's captioned pictures, to fit the bridge
_FEWEST_PAIRS = 20


class Supply(NamedTuple):
    lessons: tuple[list[Lesson], list[Lesson]]  # of the supervised phase, and of the self-critical one
    validator: Validator
    feed: Feed  # of the pictures
    seen: Sequence[Item]  # the pictures that tell what the model will find familiar


def supply_for(plan: Plan, runtime: Runtime, group: Group) -> Supply:
    model, pictures, texts = plan.start.model, plan.pictures, plan.texts

    def validator(corpus: Corpus, its_feed: Feed) -> Validator:
        return Validator(corpus.split("val"), model.tokenizer, its_feed, runtime, group)

    feed = feed_for(model.vision, runtime)
    _encode(pictures, feed, group)
    captioned = training_items(pictures) if plan.settings.has_pictures else []
    seen = captioned or pictures.items
    untrained = model.vision.pretrained and not plan.settings.init_from and not plan.start.progress.begun
    if untrained and seen:
        sample = seen[:: max(1, len(seen) // _SCALE_SAMPLE)][:_SCALE_SAMPLE]
        model.projector.standardise(torch.cat(list(feed.features(model.vision, chunks(sample, 32)))))

    of_pictures = Lesson.of(plan.examples.only(captioned), feed, model.vocabulary)
    if not texts.split("train"):
        lessons = [of_pictures], [of_pictures]
        return Supply(lessons, validator(pictures, feed), feed, seen)

    embed = TextEmbedder(model.vision, runtime)
    embeddings = torch.cat([embed(part) for part in parts_of(texts.items)])
    if untrained and not captioned:
        _fit_to_text_alone(model.projector, embeddings, None if seen else embed.length)
    text_feed = ImaginedFeed(texts.items, _bridge(model, embeddings, embed, captioned, feed), runtime)
    of_texts = Lesson.of(plan.examples.only(texts.split("train")), text_feed, model.vocabulary)
    if not captioned:
        return Supply(([of_texts], [of_texts.well_described()]), validator(texts, text_feed), feed, seen)

    of_pictures = of_pictures._replace(passes=plan.settings.passes)
    of_patches = of_pictures._replace(feed=PatchOnlyFeed(feed, model.projector.mean[-embed.channels :]))
    lessons = [of_patches, of_texts], [of_pictures, of_texts.well_described()]
    return Supply(lessons, validator(pictures, feed), feed, seen)


def _encode(pictures: Corpus, feed: Feed, group: Group) -> None:
    """Make the feed ready for training and validation, and set aside the pictures that turn out damaged."""

    def used() -> list[Item]:
        return [item for item in pictures.items if item.split != "test"]

    known = len(pictures.problems)
    for failures in group.gather(feed.prepare(group.share(used()))):
        if failures:
            pictures.drop(failures)
    if group.leads:
        reports.warn_of(pictures.problems[known:])
    if group.size > 1:
        feed.prepare(used())  # what processes on other machines encoded, if the cache is not shared
    feed.hold(used())


def _fit_to_text_alone(projector: Projector, embeddings: Tensor, length: float | None) -> None:
    """Texts say nothing of the other channels, so their weights start at zero, and stay there.

    With no picture at all to measure, the texts at their own `length` stand in for them.
    """
    shared = embeddings.size(1)
    projector.linear.weight.data[:, :-shared] = 0
    if length is not None:
        stand_ins = length * torch.nn.functional.normalize(embeddings, dim=1)
        spread = stand_ins.var(0, correction=0).mean().sqrt()
        projector.mean[-shared:] = stand_ins.mean(0)
        projector.scale[-shared:] = 1 / spread.clamp(min=1e-6)


def _bridge(
    model: Captioner, embeddings: Tensor, embed: TextEmbedder, captioned: Sequence[Item], feed: Feed
) -> Bridge:
    if len(captioned) < _FEWEST_PAIRS:
        return blind_bridge(embeddings, model.projector.mean.cpu(), 1 / model.projector.scale.cpu())
    samples = [even_sample(part, _PAIR_SAMPLE) for part in parts_of(captioned)]
    cells = [mean_cells(feed, model.vision, sample) for sample in samples]
    return paired_bridge(embeddings, torch.cat([embed(sample) for sample in samples]), torch.cat(cells))
