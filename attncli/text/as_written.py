"""The tokenizer that keeps case, signs and punctuation, and evens out only the accidents of typing.

"The dog's ball (red)." becomes ["the", "dog", "'s", "ball", " (", "red", ")"]. A gap between words is a
token, with its spaces, unless it is the usual one. The first capital and the final stop are the data's
style, and no tokens.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import regex

from attncli.text import pieces
from attncli.text.sentence import Sentence, Word

_SHIFT = "⇧"  # ends a gap after which a sentence begins with a capital
_POSSESSIVES = ("'s", "’s")
_SENTENCE_BREAK = regex.compile(r"\p{Sentence_Terminal}\S* ")
_EXPECTS_A_WORD = regex.compile(
    r"""(?:[ ,，、\p{Ps}]| ["“'‘])$"""
)  # so it is dropped where a caption was cut
_ENDED = regex.compile(r"""[\p{Sentence_Terminal}…]["”’'»」]?$""")


@dataclass(frozen=True)
class AsWritten:
    kind: ClassVar[str] = "as-written"

    capital: bool = False  # whether a caption begins with one
    stop: str = ""  # what ends a caption
    names: Sequence[str] = ()  # words whose capital is their own, such as Paris

    @classmethod
    def learn(cls, captions: Iterable[str]) -> "AsWritten":
        """Take the style that prevails."""
        first, inner, endings = Counter[str](), Counter[str](), Counter[str]()
        for caption in captions:
            text = pieces.tidy(caption)
            parts = pieces.cut(text)
            first.update(parts[1:2])
            later = zip(parts[2::2], parts[3::2], strict=False)
            inner.update(word for gap, word in later if not _breaks_sentence(gap))
            if pieces.without_stop(parts) != parts:
                endings[text[-1]] += 1
            elif not _ENDED.search(text):
                endings[""] += 1

        capitals = sum(count for word, count in first.items() if pieces.uncapitalise(word) != word)
        smalls = sum(count for word, count in first.items() if pieces.capitalise(word) != word)
        capital = capitals > 0 and capitals >= smalls
        seen = inner if capital else inner + first
        names = {_stem(word) for word, count in seen.items() if count > seen[pieces.uncapitalise(word)]}
        stop = max(endings, key=lambda ending: (endings[ending], ending), default="")
        return cls(capital, stop, sorted(names))

    def split(self, caption: str) -> list[str]:
        return [token for token, _ in self._tokens(pieces.cut(pieces.tidy(caption)))]

    def read(self, caption: str) -> tuple[list[str], Sentence]:
        """A caption's tokens, and the caption as it was typed."""
        parts = pieces.cut(pieces.tidy(caption))
        tokens, owners = zip(*self._tokens(parts), strict=True) if len(parts) > 1 else ((), ())
        places = []
        for index in range(1, len(parts), 2):
            start, first = len("".join(parts[:index])), owners.index(index)
            letters = slice(start, start + len(parts[index]))
            places.append(Word(letters, slice(first, first + owners.count(index))))
        return list(tokens), Sentence("".join(parts), places)

    def join(self, tokens: Sequence[str]) -> Sentence:
        """The inverse of `split`, in the data's style."""
        text, gap, shift = "", "", self.capital
        places: list[Word] = []
        for index, token in enumerate(tokens):
            if self.is_word(token):
                if places and not gap:
                    gap = pieces.usual_gap(text[places[-1].letters], token)
                start = len(text + gap)
                text += gap + (pieces.capitalise(token) if shift else token)
                places.append(Word(slice(start, len(text)), slice(index, index + 1)))
                gap, shift = "", False
            elif token not in _POSSESSIVES:
                gap, shift = token.removesuffix(_SHIFT), token.endswith(_SHIFT)
            elif places and not gap:
                text += token
                letters, owned = places.pop()
                places.append(Word(slice(letters.start, len(text)), slice(owned.start, index + 1)))
        if not _EXPECTS_A_WORD.search(gap):
            text += gap
        if places and not _ENDED.search(text):
            text += self.stop
        return Sentence(text, places)

    def is_word(self, token: str) -> bool:
        return pieces.is_word(token)

    def _tokens(self, parts: list[str]) -> Iterator[tuple[str, int]]:
        """Each token, with the index of the part that it belongs to."""
        parts = pieces.without_stop(parts, self.stop or pieces.FULL_STOPS)
        for index in range(1, len(parts), 2):
            gap, word = parts[index - 1], parts[index]
            opens = index == 1 or _breaks_sentence(gap)
            if opens and gap and word[0].isupper():
                gap += _SHIFT
            if gap != (pieces.usual_gap(parts[index - 2], word) if index > 1 else ""):
                yield gap, index - 1
            stem = _stem(word)
            yield pieces.uncapitalise(stem) if opens and stem not in self._names else stem, index
            if stem != word:
                yield word[len(stem) :], index
        if parts[-1]:
            yield parts[-1], len(parts) - 1

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.names)


def _breaks_sentence(gap: str) -> bool:
    return len(gap) > 1 and bool(_SENTENCE_BREAK.search(gap))


def _stem(word: str) -> str:
    """A word without its possessive, so that "dog's" is no new word."""
    return word[:-2] if word.endswith(_POSSESSIVES) else word
