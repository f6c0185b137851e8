"""Captions in the forms that metrics take."""

from collections.abc import Sequence
from functools import cached_property

from attncli.api import Text
from attncli.base.cider import Grams, count_grams
from attncli.scoring.normalise import coco_words
from attncli.text.pieces import without_accidents
from attncli.text.vocabulary import END, RESERVED


class ScoredText(Text):
    @cached_property
    def words(self) -> Sequence[str]:
        return coco_words(self)

    @cached_property
    def ngrams(self) -> Grams:
        return count_grams(self.words)

    @cached_property
    def plain(self) -> str:
        return without_accidents(self)


class RewardedText(Text):
    """It keeps nothing, as a whole training split's n-grams would take gigabytes."""

    @property
    def words(self) -> Sequence[str]:
        return coco_words(self)

    @property
    def ngrams(self) -> Grams:
        return reward_grams(self.words)

    @property
    def plain(self) -> str:
        return without_accidents(self)


def reward_grams(tokens: Sequence[str]) -> Grams:
    """The end counts as a word, or a caption would gain by stopping at "with a"."""
    return count_grams([*tokens, RESERVED[END]])
