"""Saved models at work, as the commands and notebooks use them."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from attncli.app import pointing
from attncli.app.captioning import Captioning
from attncli.app.captions import Caption
from attncli.app.evaluate import Evaluation, caption_corpus
from attncli.app.explain import Explainer
from attncli.app.held_out import pictures_to_score
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.data.corpus import Corpus
from attncli.data.given import is_one_picture, pictures_in
from attncli.data.pictures import BadPicture, Picture
from attncli.features.extractor import FeatureExtractor
from attncli.features.identity import identity
from attncli.scoring.scores import References
from attncli.search.searcher import Searcher, search_settings
from attncli.search.settings import SearchSettings
from attncli.store.models import load_model

_CPU_BATCH = 64  # pictures; a larger search is no faster, and the first captions would come later


class Predictor(Captioning):
    """One saved model, or several that vote on each word. Maps are the first one's."""

    def __init__(self, folders: Sequence[Path], runtime: Runtime) -> None:
        self.folders, self.runtime = folders, runtime
        self.models = [load_model(folder).place(runtime) for folder in folders]
        if any(model.vocabulary.tokens != self.models[0].vocabulary.tokens for model in self.models):
            raise UserError("The models of an ensemble need one vocabulary. Train them on the same data.")
        self._extractors = _shared([FeatureExtractor(model.vision, runtime) for model in self.models])
        self.explainer = Explainer(self.models[0], self._extractors[0])
        self.has_confidence = self.models[0].familiarity is not None
        self._last_search: tuple[dict[str, Any], Searcher] | None = None

    def explain(self, image: Any, text: str) -> Caption:
        """The maps for each word of the user's own sentence."""
        if not is_one_picture(image):
            raise UserError("A sentence is explained for one picture at a time.")
        caption = next(self.stream_text(pictures_in(image), text))
        if caption.error:
            raise UserError(caption.error)
        return caption

    def evaluate(
        self,
        split: str | None = None,
        decoding: dict[str, Any] | None = None,
        regions: str | os.PathLike | None = None,
        **data: Any,
    ) -> dict[str, Any]:
        """Scores on the run's own data, or on what `data`, `images`, `dataset` and `options` name.

        `regions` is a folder of Flickr30k Entities boxes, for the pointing scores.
        """
        how = search_settings(self.models[0], **decoding or {})
        corpus = pictures_to_score(self.folders, split, data)
        return self.score(corpus, how, Path(regions) if regions else None).summary()

    def score(self, corpus: Corpus, how: SearchSettings, regions: Path | None) -> Evaluation:
        questions = pointing.questions_on(corpus.items, self.models[0].tokenizer, regions)
        captions = caption_corpus(self.models, corpus, how, self.runtime)
        readable = {item.digest for item in corpus.items}
        hits = pointing.scores(self.explainer, [each for each in questions if each.item.digest in readable])
        references = References([item.captions for item in corpus.items])
        return Evaluation(references.score(captions), references, hits)

    def stream(
        self, pictures: Sequence[Picture], maps: bool = True, first: int = 0, **decoding: Any
    ) -> Iterator[Caption]:
        searcher = self._searcher(decoding)
        encoded = enumerate(self._encode(pictures))
        size = searcher.batch_size if self.runtime.cuda else _CPU_BATCH
        while batch := dict(itertools.islice(encoded, size)):
            readable = {index: result for index, result in batch.items() if isinstance(result, list)}
            captions = self._search(pictures, readable, searcher, maps, first) if readable else {}
            for index, result in batch.items():
                yield captions[index] if isinstance(result, list) else Caption.failed(pictures[index], result)

    def stream_text(self, pictures: Sequence[Picture], text: str) -> Iterator[Caption]:
        """Each picture with the same sentence, or its error."""
        ids, sentence = self.explainer.parse(text)
        for picture, features in zip(pictures, self._extractors[0].each(pictures), strict=True):
            if isinstance(features, BadPicture):
                yield Caption.failed(picture, features)
                continue
            caption = Caption(picture, sentence, 0.0)
            self.explainer.add_maps([caption], [ids], features[None])
            caption.score = float(np.log(caption.probabilities).mean())
            caption.confidence = self._confidence(features, math.exp(caption.score))
            yield caption

    def _searcher(self, decoding: dict[str, Any]) -> Searcher:
        """The last one is kept for a program that asks about one picture at a time."""
        if not self._last_search or self._last_search[0] != decoding:
            how = search_settings(self.models[0], **decoding)
            self._last_search = decoding, Searcher(self.models, how, self.runtime)
        return self._last_search[1]

    def _encode(self, pictures: Sequence[Picture]) -> Iterator[list[Tensor] | BadPicture]:
        """For each picture, each model's features [h,w,C]."""
        distinct = list(dict.fromkeys(self._extractors))
        for results in zip(*(extractor.each(pictures) for extractor in distinct), strict=True):
            errors = [result for result in results if isinstance(result, BadPicture)]
            features: dict[FeatureExtractor, Any] = dict(zip(distinct, results, strict=True))
            yield errors[0] if errors else [features[extractor] for extractor in self._extractors]

    def _search(
        self,
        pictures: Sequence[Picture],
        encoded: dict[int, list[Tensor]],
        searcher: Searcher,
        maps: bool,
        first: int,
    ) -> dict[int, Caption]:
        """The captions of the pictures whose numbers `encoded` has."""
        features = [torch.stack(of_one_model) for of_one_model in zip(*encoded.values(), strict=True)]
        found = searcher(features, [(first + index,) for index in encoded])
        captions = {}
        for index, own, (best, *others) in zip(encoded, features[0], found, strict=True):
            alternatives = [(searcher.spell(other).text, other.score) for other in others]
            captions[index] = Caption(pictures[index], searcher.spell(best), best.score, alternatives)
            captions[index].confidence = self._confidence(own, searcher.mean_probability(best))
        if maps:
            ids = [searcher.all_ids(best) for best, *_ in found]
            self.explainer.add_maps(list(captions.values()), ids, features[0])
        return captions

    def _confidence(self, features: Tensor, probability: float) -> float | None:
        """For a picture's features [h,w,C], and the mean probability of its caption's tokens."""
        familiarity = self.models[0].familiarity
        return familiarity(features[None]).item() * probability if familiarity else None


def _shared(extractors: list[FeatureExtractor]) -> list[FeatureExtractor]:
    """Models with the same encoder get the same extractor, so that its work is done once."""
    if len(extractors) == 1:
        return extractors
    first: dict[str, FeatureExtractor] = {}
    return [first.setdefault(repr(identity(extractor)), extractor) for extractor in extractors]
