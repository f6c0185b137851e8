"""The tokenizer of a pretrained language model, whose tokens are parts of words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from attncli.text import pieces
from attncli.text.sentence import Sentence, Word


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
        """A word owns the tokens that have a part in its letters."""
        # A character of several tokens is not there until the last of them.
        ends = [len(self._text(tokens[: count + 1]).rstrip("\ufffd")) for count in range(len(tokens))]
        parts, places = pieces.cut(self._text(tokens).replace("\ufffd", "")), []
        for index in range(1, len(parts), 2):
            start, stop = len("".join(parts[:index])), len("".join(parts[: index + 1]))
            last = sum(end < stop for end in ends)
            first = min(sum(end <= start for end in ends), last)
            places.append(Word(slice(start, stop), slice(first, last + 1)))
        return Sentence("".join(parts), places)

    def is_word(self, token: str) -> bool:
        return self._tokenizer.decoder.decode(["a", token])[1:2].isspace()

    def number(self, token: str) -> int:
        """The pretrained model's own."""
        return self._tokenizer.token_to_id(token)

    def _text(self, tokens: Sequence[str]) -> str:
        return self._tokenizer.decoder.decode(list(tokens)).strip()

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_str(self.definition)
