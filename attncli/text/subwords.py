"""The tokenizer of a pretrained language model, whose tokens are parts of words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from attncli.text import pieces
from attncli.text.sentence import Sentence, Word

_UNFINISHED = "\ufffd"  # what a character of several tokens reads as, until the last of them


@dataclass(frozen=True)
class Subwords:
    kind: ClassVar[str] = "subwords"

    definition: str  # the text of a tokenizer.json

    def split(self, caption: str) -> list[str]:
        """With a space in front, so that the first word is spelt as any other."""
        return self._tokenizer.encode(" " + pieces.tidy(caption), add_special_tokens=False).tokens

    def read(self, caption: str) -> tuple[list[str], Sentence]:
        tokens = self.split(caption)
        return tokens, self.join(tokens)

    def join(self, tokens: Sequence[str]) -> Sentence:
        """A word owns the tokens that have a part in its letters, or in the space before them."""
        so_far = [self._decode(tokens[: count + 1]) for count in range(len(tokens))]
        text = self._decode(tokens).rstrip(_UNFINISHED)
        parts, margin, places = pieces.cut(text), len(text) - len(text.lstrip()), []
        for index in range(1, len(parts), 2):
            before = "".join(parts[:index])
            start, stop = len(before), len(before + parts[index])
            first = sum(len(each) <= len(before.rstrip()) for each in so_far)
            last = sum(len(each.rstrip(_UNFINISHED)) < stop for each in so_far)
            places.append(
                Word(slice(start - margin, stop - margin), slice(first, min(last + 1, len(tokens))))
            )
        return Sentence(text.strip(), places)

    def is_word(self, token: str) -> bool:
        return self._decode(["a", token])[1:2].isspace()

    def number(self, token: str) -> int:
        """The pretrained model's own."""
        return self._tokenizer.token_to_id(token)

    def _decode(self, tokens: Sequence[str]) -> str:
        return self._tokenizer.decoder.decode(list(tokens))

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_str(self.definition)
