"""Scoring the model after each epoch, by real decoding."""

import statistics
from collections.abc import Sequence
from typing import Any

from torch.optim.swa_utils import update_bn

from attncli.base.cider import CiderD, count_grams
from attncli.base.devices import Runtime
from attncli.base.prefetch import chunks
from attncli.data.corpus import Item, even_sample
from attncli.data.truths import truths_of
from attncli.features.feeds import Feed
from attncli.model.captioner import Captioner
from attncli.scoring.metrics import choose_metrics
from attncli.scoring.scores import References
from attncli.scoring.texts import ScoredText
from attncli.search.searcher import Searcher, search_settings
from attncli.text.tokenizers import Tokenizer
from attncli.training.distributed import Group

_MOST_PICTURES = 2000
_NORM_BATCH = 32


class Validator:
    def __init__(
        self, items: Sequence[Item], tokenizer: Tokenizer, feed: Feed, runtime: Runtime, group: Group
    ) -> None:
        self.items = even_sample(items, _MOST_PICTURES)
        self.references = References(truths_of(self.items, ScoredText), choose_metrics())
        self._split, self._feed, self._runtime, self._group = tokenizer.split, feed, runtime, group
        self._truths = [[count_grams(tokenizer.split(c)) for c in item.captions] for item in self.items]
        self._cider = CiderD(self._truths)

    def caption(self, model: Captioner) -> list[str]:
        searcher = Searcher([model], search_settings(model), self._runtime)
        own = self._group.share(self.items)
        batches = self._feed.features(model.vision, chunks(own, searcher.batch_size))
        return self._group.unshare(searcher.best_texts(([features] for features in batches), len(own)))

    def score(self, captions: Sequence[str]) -> dict[str, Any]:
        """The usual scores, and CIDEr-D on the model's own tokens, for which case and signs matter."""
        each = [
            self._cider.scores([count_grams(self._split(caption))], truths)[0]
            for caption, truths in zip(captions, self._truths, strict=True)
        ]
        return self.references.score(captions).summary() | {"cider_as_written": 100 * statistics.mean(each)}

    def settle_batch_norm(self, model: Captioner, training_items: Sequence[Item], batch_size: int) -> None:
        """An encoder's averaged weights need BatchNorm statistics of their own."""
        batches = chunks(even_sample(training_items, _MOST_PICTURES), max(batch_size, _NORM_BATCH))
        with self._runtime.compute():
            update_bn((self._feed.deliver(self._feed.fetch(batch)) for batch in batches), model.vision)
