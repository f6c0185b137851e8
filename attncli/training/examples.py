"""The training split in a model's tokens, and what a new model takes from them."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from attncli.data.corpus import Item
from attncli.search.settings import SearchSettings
from attncli.text.tokenizers import Tokenizer

_REPEAT_SAMPLE = 10_000  # captions
_RARE = 0.01  # of the captions
_RARE_STUTTER = 0.02


@dataclass(frozen=True)
class Examples:
    items: list[Item]
    tokens: list[list[list[str]]]  # for each item, each caption's

    @classmethod
    def of(cls, items: Sequence[Item], tokenizer: Tokenizer) -> "Examples":
        def split(caption: str) -> list[str]:
            return [sys.intern(token) for token in tokenizer.split(caption)]

        return cls(list(items), [[split(caption) for caption in item.captions] for item in items])

    @property
    def captions(self) -> list[list[str]]:
        return [caption for item in self.tokens for caption in item]

    def only(self, items: Sequence[Item]) -> "Examples":
        wanted = set(map(id, items))
        kept = [index for index, item in enumerate(self.items) if id(item) in wanted]
        return Examples([self.items[index] for index in kept], [self.tokens[index] for index in kept])


def search_defaults(captions: list[list[str]], tokenizer: Tokenizer) -> dict[str, Any]:
    """Allow what the true captions do: their length, and any repetition that over 1% of them show."""
    marks = {token for token in set().union(*captions) if not tokenizer.is_word(token)}
    marks_in = [sum(token in marks for token in caption) for caption in captions]
    sample = captions[:: max(1, len(captions) // _REPEAT_SAMPLE)]
    rare_runs = (n for n in range(3, 9) if sum(_repeats(c, n) for c in sample) < _RARE * len(sample))
    return {
        "beam_size": SearchSettings.beam_size,
        "length_penalty": SearchSettings.length_penalty,
        "no_repeat": next(rare_runs, 0),
        "max_length": max(len(caption) - count for caption, count in zip(captions, marks_in, strict=True)),
        "max_marks": max(marks_in),
        "may_stutter": _stutterers(captions),
    }


def _stutterers(captions: list[list[str]]) -> list[str]:
    """The tokens that stutter in over 2% of their uses, as in "side by side" or a row of digits."""
    uses, stutters = Counter[str](), Counter[str]()
    for tokens in captions:
        uses.update(tokens)
        if len(set(tokens)) < len(tokens):
            stutters.update(token for at, token in enumerate(tokens) if _stutters(tokens[:at], token))
    return sorted(token for token, count in stutters.items() if count > _RARE_STUTTER * uses[token])


def _stutters(said: list[str], token: str) -> bool:
    return token in said[-2:] or (len(said) >= 4 and said[-4:-2] == [said[-1], token])


def _repeats(tokens: list[str], n: int) -> bool:
    runs = [tuple(tokens[start : start + n]) for start in range(len(tokens) - n + 1)]
    return len(set(runs)) < len(runs)
