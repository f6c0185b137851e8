"""Scoring models on a split, by real decoding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from attncli import runs
from attncli.api import Source
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.base.prefetch import chunks
from attncli.data.corpus import Corpus, Item, load_corpus
from attncli.data.formats import choose_dataset
from attncli.metrics.pointing import pointing_hits
from attncli.metrics.scores import Scores
from attncli.model.decoding import Decoding
from attncli.model.features import Pixels, inputs_for
from attncli.model.network import Network
from attncli.model.search import Searcher
from attncli.training.settings import Settings


@dataclass
class Evaluation:
    items: list[Item]
    scores: Scores
    pointing: float | None

    def summary(self) -> dict[str, float]:
        return self.scores.summary() | ({} if self.pointing is None else {"pointing": self.pointing})


def load_split(run: Path, split: str, given: dict[str, Any]) -> Corpus:
    """A split of the data that `run` was trained on, or of the data that the `given` settings name."""
    saved = runs.Run(run).config if (run / runs.CONFIG).exists() else {}
    if not (saved or given.get("data") or given.get("dataset")):
        raise UserError("This model does not say what data it was trained on. Add --data PATH.")
    settings = Settings.of(given, saved)
    settings = replace(settings, dataset=choose_dataset(settings.dataset, settings.data))
    corpus = load_corpus(
        settings.choice("dataset"), Source(settings.data, settings.images), settings.split_seed
    )
    if corpus.problems:
        terminal.warn(f"Left out ({len(corpus.problems):,}):", *(f"  {o}: {r}" for o, r in corpus.problems))
    items = corpus.items if split == "all" else corpus.split(split)
    if not items:
        raise UserError(f"The data has no {split} split. Try --split {'all' if split == 'val' else 'val'}.")
    return Corpus(items, [])


def evaluate(networks: Sequence[Network], corpus: Corpus, how: Decoding, runtime: Runtime) -> Evaluation:
    inputs = [inputs_for(network.vision, runtime) for network in networks]
    for source in inputs:
        failures = source.prepare(corpus.items)
        if failures:
            terminal.warn(*(f"Left out: {reason}" for reason in failures.values()))
        corpus.drop(failures)
    scores = Scores(caption_items(networks, inputs, corpus.items, how), [i.captions for i in corpus.items])
    return Evaluation(corpus.items, scores, _pointing(networks[0], inputs[0], corpus.items))


def caption_items(
    networks: Sequence[Network], inputs: Sequence[Pixels], items: Sequence[Item], how: Decoding
) -> list[list[str]]:
    """The words of each item's best caption."""
    search = Searcher([network.captioner for network in networks], how, inputs[0].runtime)
    batches = chunks(items, search.batch_size)
    captions: list[list[str]] = []
    with terminal.progress("Captioning", len(items)) as advance:
        for batch, *features in zip(batches, *(source.features(batches) for source in inputs), strict=True):
            found = search(features, [(len(captions) + i,) for i in range(len(batch))])
            captions += [networks[0].vocabulary.decode(best.ids) for best, *_ in found]
            advance(len(batch))
    return captions


def _pointing(network: Network, inputs: Pixels, items: Sequence[Item]) -> float | None:
    """Measured on each picture's first true caption, so that an object the model misnames counts too."""
    batches = chunks([item for item in items if item.regions], 128)
    hits: list[bool] = []
    for batch, features in zip(batches, inputs.features(batches), strict=True):
        truths = [network.vocabulary.encode(item.captions[0]) for item in batch]
        for item, reading in zip(batch, network.read(features, truths, inputs.runtime), strict=True):
            offset = network.vision.encoder.cell_offset
            hits += pointing_hits(item.captions[0], reading.maps.numpy(), item.regions, offset)
    return 100 * sum(hits) / len(hits) if hits else None
