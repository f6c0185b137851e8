"""Giving captions their words' probabilities, attention and evidence."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from attncli.app.captions import Caption
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.data.pictures import Picture
from attncli.features.extractor import FeatureExtractor
from attncli.model.captioner import Captioner
from attncli.model.evidence import Evidence, find_evidence
from attncli.model.reading import Reading, read
from attncli.model.views import VIEWS, views_of
from attncli.text.sentence import Sentence
from attncli.text.vocabulary import UNKNOWN

MAX_TEXT = 256  # words of a user's sentence


class Explainer:
    def __init__(self, model: Captioner, extractor: FeatureExtractor) -> None:
        self.model, self._extractor, self._runtime = model, extractor, extractor.runtime
        self.batch_size = math.ceil(extractor.batch_size / len(VIEWS))  # pictures

    def parse(self, text: str) -> tuple[list[int], Sentence]:
        """A user's own sentence in the model's numbers. Words that it does not know are named."""
        tokens, sentence = self.model.tokenizer.read(text)
        if not 0 < len(sentence.places) <= MAX_TEXT:
            raise UserError(f"The text must have from 1 to {MAX_TEXT} words.")
        ids = self.model.vocabulary.encode_any_case(tokens)
        places = zip(sentence.words, sentence.places, strict=True)
        if strange := [word for word, place in places if ids[place.tokens.start] == UNKNOWN]:
            terminal.warn(
                f"The model does not know these words, and reads them all alike: {' '.join(strange)}"
            )
        return ids, sentence

    def add_maps(self, captions: Sequence[Caption], ids: list[list[int]], features: Tensor) -> None:
        """A word of several tokens has their joint probability, and its first one's maps.

        The evidence takes more passes of the encoder, so it is found only when it is asked for.
        """
        readings = self.readings(features, ids)
        for caption, own_ids, reading, own in zip(captions, ids, readings, features, strict=True):
            spans = [place.tokens for place in caption.sentence.places]
            firsts = [span.start for span in spans]
            caption.probabilities = np.array(
                [reading.probabilities[span].prod() for span in spans], np.float32
            )
            caption.attention = reading.attention[firsts]
            caption.cell_offset = self.model.vision.encoder.cell_offset
            caption.boxes = self.model.vision.boxes(own)
            caption.find_evidence = partial(self._evidence_at, caption.image, own_ids, firsts)

    def view_features(self, pictures: Sequence[Picture]) -> Tensor:
        """[B,V,h,w,C]; the first view is the whole picture, and precomputed features have no other."""
        inputs = torch.from_numpy(np.stack([self.model.vision.input_for(picture) for picture in pictures]))
        views = inputs[:, None] if self.model.vision.precomputed else views_of(inputs)
        return self._extractor.in_parts(views.flatten(0, 1).contiguous()).unflatten(0, views.shape[:2])

    def readings(self, features: Tensor, ids: list[list[int]]) -> list[Reading]:
        return read(self.model, features, ids, self._runtime)

    def evidence(self, view_features: Tensor, ids: list[list[int]]) -> list[Evidence]:
        return find_evidence(self.model, view_features, ids, self._runtime)

    def _evidence_at(self, picture: Picture, ids: list[int], tokens: list[int]) -> Evidence:
        (found,) = self.evidence(self.view_features([picture]), [ids or [UNKNOWN]])  # a caption may be empty
        return Evidence(found.maps[tokens], found.support[tokens])
