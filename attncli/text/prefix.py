"""The words that a user wants each caption to begin with."""

from dataclasses import dataclass

from attncli.base.errors import UserError
from attncli.text import pieces
from attncli.text.sentence import Sentence
from attncli.text.tokenizers import Tokenizer

MAX_WORDS = 50
_NEXT = "X"  # stands for the model's first word, so that the prefix's last punctuation reads as a gap


@dataclass(frozen=True)
class Prefix:
    tokenizer: Tokenizer
    tokens: list[str]  # as typed, whether or not a model knows them
    text: str

    @classmethod
    def of(cls, typed: str, tokenizer: Tokenizer) -> "Prefix":
        last_word = "".join(pieces.cut(typed)[-2:-1])
        tokens, sentence = tokenizer.read(typed + pieces.usual_gap(last_word, _NEXT) + _NEXT)
        *words, last = sentence.places
        if len(words) > MAX_WORDS:
            raise UserError(f"--prefix has more than {MAX_WORDS} words.")
        return cls(tokenizer, tokens[: last.tokens.start], sentence.text[: last.letters.start].rstrip())

    def spell(self, rest: list[str]) -> Sentence:
        """The whole caption. The prefix keeps its own capitals, whatever the model's style."""
        text, places = self.tokenizer.join(self.tokens + rest)
        if text[: len(self.text)].lower() == self.text.lower():
            text = self.text + text[len(self.text) :]
        return Sentence(text, places)
