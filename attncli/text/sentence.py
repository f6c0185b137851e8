"""A caption ready to be shown, which knows the tokens that each of its words came from."""

from typing import NamedTuple


class Word(NamedTuple):
    letters: slice  # of the sentence's text
    tokens: slice


class Sentence(NamedTuple):
    text: str
    places: list[Word]  # punctuation has none

    @property
    def words(self) -> list[str]:
        return [self.text[place.letters] for place in self.places]
