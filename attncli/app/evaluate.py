"""Scoring models on some pictures, by real decoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.prefetch import chunks
from attncli.data.corpus import Corpus
from attncli.features.feeds import feed_for
from attncli.model.captioner import Captioner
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


def caption_corpus(
    models: Sequence[Captioner], corpus: Corpus, how: SearchSettings, runtime: Runtime
) -> list[str]:
    """Each picture's best caption, through the feature cache. Damaged pictures leave the corpus."""
    feeds = [feed_for(model.vision, runtime) for model in models]
    for feed in feeds:
        if failures := feed.prepare(corpus.items):
            terminal.warn(*(f"Left out: {reason}" for reason in failures.values()))
            corpus.drop(failures)
    searcher = Searcher(models, how, runtime)
    batches = chunks(corpus.items, searcher.batch_size)
    features = [feed.features(model.vision, batches) for model, feed in zip(models, feeds, strict=True)]
    return searcher.best_texts(zip(*features, strict=True), len(corpus.items))
