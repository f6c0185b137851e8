"""The pointing scores: how often a word's map peaks in the box of the thing that it names."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from attncli.app.explain import Explainer
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.prefetch import chunks
from attncli.data import entities
from attncli.data.corpus import Item
from attncli.model.boxes import placed
from attncli.scoring.pointing import Target, peak, targets_of
from attncli.text.sentence import Sentence
from attncli.text.tokenizers import Tokenizer

NAMES = ("pointing", "pointing_raw", "pointing_centre")


class Question(NamedTuple):
    """The model reads a true sentence, so that a thing which it would misname counts too."""

    item: Item
    tokens: list[str]
    sentence: Sentence
    targets: list[Target]


def questions_on(items: Sequence[Item], tokenizer: Tokenizer, regions: Path | None) -> list[Question]:
    """From a folder of Flickr30k Entities, or else from the dataset's own regions."""
    asked = _from_entities(items, regions, tokenizer) if regions else _from_regions(items, tokenizer)
    questions = [question for question in asked if question.targets]
    if regions and not questions:
        raise UserError(
            f"{regions} has boxes for none of these pictures, such as {items[0].id}. --regions needs the "
            "folder of Flickr30k Entities' Sentences/ and Annotations/."
        )
    return questions


def scores(explainer: Explainer, questions: Sequence[Question]) -> dict[str, float]:
    """Of the evidence, of the raw attention, and of always pointing at the centre."""
    if not questions:
        return {}
    hits: list[tuple[bool, bool, bool]] = []
    with terminal.progress("Pointing", len(questions)) as advance:
        for batch in chunks(questions, explainer.batch_size):
            hits += _hits(explainer, batch)
            advance(len(batch))
    terminal.say(f"Pointing is scored on {len(hits):,} words of {len(questions):,} images.")
    return dict(zip(NAMES, (100 * np.mean(hits, 0)).tolist(), strict=True))


def _hits(explainer: Explainer, batch: Sequence[Question]) -> Iterator[tuple[bool, bool, bool]]:
    model, offset = explainer.model, explainer.model.vision.encoder.cell_offset
    ids = [model.vocabulary.encode_any_case(question.tokens) for question in batch]
    features = explainer.view_features([question.item.image for question in batch])
    found, readings = explainer.evidence(features, ids), explainer.readings(features[:, 0], ids)
    for question, evidence, reading, own in zip(batch, found, readings, features[:, 0], strict=True):
        raw = placed(reading.attention[:, -1].mean(1), model.vision.boxes(own))
        for target in question.targets:
            token = question.sentence.places[target.word].tokens.start
            yield (
                target.holds(*peak(evidence.maps[token], offset)),
                target.holds(*peak(raw[token], offset)),
                target.holds(0.5, 0.5),
            )


def _from_regions(items: Sequence[Item], tokenizer: Tokenizer) -> Iterator[Question]:
    """The dataset's own regions, in each picture's first caption."""
    for item in items:
        if item.regions:
            tokens, sentence = tokenizer.read(item.captions[0])
            yield Question(item, tokens, sentence, targets_of(sentence.words, item.regions))


def _from_entities(items: Sequence[Item], folder: Path, tokenizer: Tokenizer) -> Iterator[Question]:
    """Each boxed phrase's last word."""
    for item in items:
        if boxed := entities.boxed_sentence(folder, item.id):
            targets = []
            for phrase in boxed.phrases:
                if words := tokenizer.read(phrase.up_to_its_end)[1].words:
                    targets.append(Target(len(words) - 1, phrase.boxes))
            yield Question(item, *tokenizer.read(boxed.text), targets)
