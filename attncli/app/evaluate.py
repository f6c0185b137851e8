"""Scoring models on some pictures, by real decoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from attncli.app import explain
from attncli.app.captions import Caption
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.prefetch import chunks
from attncli.data.corpus import Corpus, Item
from attncli.features.feeds import Feed, feed_for
from attncli.model.captioner import Captioner
from attncli.scoring.pointing import peak, targets_of
from attncli.scoring.scores import References, Scores, warn_if_constant
from attncli.search.searcher import Searcher
from attncli.search.settings import SearchSettings

_BESIDE = ("bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider", "exact_match")


@dataclass
class Evaluation:
    scores: Scores
    references: References
    pointing: dict[str, float]

    def summary(self) -> dict[str, Any]:
        """The scores, and as `constant_…` what one caption for all pictures would get."""
        scores, constant = self.scores.summary(), self.references.best_constant()
        terminal.say(f"The best constant caption: {constant['caption']}")
        warn_if_constant(scores)
        return scores | self.pointing | {f"constant_{name}": constant[name] for name in _BESIDE}


def evaluate(
    models: Sequence[Captioner], corpus: Corpus, how: SearchSettings, runtime: Runtime
) -> Evaluation:
    feeds = [feed_for(model.vision, runtime) for model in models]
    for feed in feeds:
        if failures := feed.prepare(corpus.items):
            terminal.warn(*(f"Left out: {reason}" for reason in failures.values()))
            corpus.drop(failures)
    searcher = Searcher(models, how, runtime)
    batches = chunks(corpus.items, searcher.batch_size)
    features = [feed.features(model.vision, batches) for model, feed in zip(models, feeds, strict=True)]
    captions = searcher.best_texts(zip(*features, strict=True), len(corpus.items))
    references = References([item.captions for item in corpus.items])
    return Evaluation(
        references.score(captions), references, _pointing(models[0], feeds[0], corpus.items, runtime)
    )


def _pointing(model: Captioner, feed: Feed, items: Sequence[Item], runtime: Runtime) -> dict[str, float]:
    """Measured on each picture's first true caption, so that an object the model misnames counts too."""
    batches = chunks([item for item in items if item.regions], 128)
    hits: list[bool] = []
    for batch, features in zip(batches, feed.features(model.vision, batches), strict=True):
        parsed = [model.tokenizer.read(item.captions[0]) for item in batch]
        captions = [
            Caption(item.image, sentence, 0.0) for item, (_, sentence) in zip(batch, parsed, strict=True)
        ]
        explain.add_maps(
            captions, [model.vocabulary.encode(tokens) for tokens, _ in parsed], features, model, runtime
        )
        for item, caption in zip(batch, captions, strict=True):
            maps = caption.maps()
            hits += [
                t.holds(*peak(maps[t.word], caption.cell_offset))
                for t in targets_of(caption.words, item.regions)
            ]
    return {"pointing": 100 * sum(hits) / len(hits)} if hits else {}
