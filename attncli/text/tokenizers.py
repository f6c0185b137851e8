"""What a tokenizer does, and how a saved model names its own."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, ClassVar, Protocol

from attncli.text.as_written import AsWritten
from attncli.text.lower_case import LowerCase
from attncli.text.sentence import Sentence
from attncli.text.subwords import Subwords


class Tokenizer(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]

    def split(self, caption: str) -> list[str]:
        """A caption's tokens."""

    def join(self, tokens: Sequence[str]) -> Sentence:
        """The caption that a model's tokens spell."""

    def read(self, caption: str) -> tuple[list[str], Sentence]:
        """A user's sentence: its tokens, and how to show it."""

    def is_word(self, token: str) -> bool:
        """Whether this token begins a word, and so counts towards a caption's length."""


_KINDS = {AsWritten.kind: AsWritten, LowerCase.kind: LowerCase, Subwords.kind: Subwords}


def describe_tokenizer(tokenizer: Tokenizer) -> dict[str, Any]:
    return {"kind": tokenizer.kind, **asdict(tokenizer)}


def build_tokenizer(kind: str, **style: Any) -> Tokenizer:
    return _KINDS[kind](**style)
