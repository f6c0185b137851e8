"""Giving captions their words' probabilities and maps."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from attncli.app.captions import Caption
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.model.captioner import Captioner
from attncli.model.reading import read
from attncli.text.sentence import Sentence
from attncli.text.vocabulary import UNKNOWN

MAX_TEXT = 256  # words of a user's sentence


def parse_text(model: Captioner, text: str) -> tuple[list[int], Sentence]:
    """A user's own sentence in the model's numbers. Words that it does not know are named."""
    tokens, sentence = model.tokenizer.read(text)
    if not 0 < len(sentence.places) <= MAX_TEXT:
        raise UserError(f"The text must have from 1 to {MAX_TEXT} words.")
    ids = model.vocabulary.encode_any_case(tokens)
    places = zip(sentence.words, sentence.places, strict=True)
    if strange := [word for word, place in places if ids[place.tokens.start] == UNKNOWN]:
        terminal.warn(f"The model does not know these words, and reads them all alike: {' '.join(strange)}")
    return ids, sentence


def add_maps(
    captions: Sequence[Caption], ids: list[list[int]], features: Tensor, model: Captioner, runtime: Runtime
) -> None:
    """A word of several tokens has their joint probability, and looks where its first one does."""
    for caption, reading in zip(captions, read(model, features, ids, runtime), strict=True):
        spans = [place.tokens for place in caption.sentence.places]
        caption.probabilities = np.array([reading.probabilities[span].prod() for span in spans], np.float32)
        caption.attention = reading.attention[[span.start for span in spans]]
        caption.cell_offset = model.vision.encoder.cell_offset
