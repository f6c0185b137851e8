"""The tokenizer of format-1 models: lower-cased words, without signs or punctuation."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import regex

from attncli.text.pieces import CHARACTER, UNSPACED
from attncli.text.sentence import Sentence, Word

_RUN = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}][[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--{UNSPACED}]*"
_POSSESSIVE = rf"'s(?![[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}])"
_INSIDE = rf"-|(?!{_POSSESSIVE})'|(?<=\d)[.,:](?=\d)"
_WORD = regex.compile(
    rf"{_RUN}(?:(?:{_INSIDE}){_RUN})*|{_POSSESSIVE}|{CHARACTER}|\p{{Emoji_Presentation}}", regex.V1
)
_IS_UNSPACED = regex.compile(UNSPACED)


@dataclass(frozen=True)
class LowerCase:
    kind: ClassVar[str] = "lower-case"

    def split(self, caption: str) -> list[str]:
        return _WORD.findall(unicodedata.normalize("NFC", caption.lower()).replace("’", "'"))

    def read(self, caption: str) -> tuple[list[str], Sentence]:
        tokens = self.split(caption)
        return tokens, self.join(tokens)

    def join(self, tokens: Sequence[str]) -> Sentence:
        text, places = "", []
        for index, token in enumerate(tokens):
            unspaced = _IS_UNSPACED.match(tokens[index - 1]) and _IS_UNSPACED.match(token)
            if index and token != "'s" and not unspaced:
                text += " "
            places.append(Word(slice(len(text), len(text) + len(token)), slice(index, index + 1)))
            text += token
        return Sentence(text, places)

    def is_word(self, token: str) -> bool:
        return True
