"""Tokens to numbers, and back."""

from collections import Counter
from collections.abc import Iterable, Sequence

PAD, END, UNKNOWN = range(3)  # END also starts a caption
RESERVED = ("<pad>", "<end>", "<unk>")

_USUAL_MIN_COUNT = 5
_MOST_LOST = 0.03  # of the text


class Vocabulary:
    def __init__(self, learnt: Iterable[str]) -> None:
        """A caption may itself hold "<end>", which then gets a number of its own."""
        self.learnt = list(dict.fromkeys(learnt))
        self.tokens = [*RESERVED, *self.learnt]
        self._ids = {token: index for index, token in enumerate(self.learnt, len(RESERVED))}

    @classmethod
    def count(cls, captions: Iterable[Sequence[str]], min_count: int | None = None) -> "Vocabulary":
        """Tokens seen `min_count` times: by default 5, or fewer if that would lose over 3% of the text."""
        counts = Counter(token for caption in captions for token in caption)
        if min_count is None:
            min_count = _USUAL_MIN_COUNT
            while sum(n for n in counts.values() if n < min_count) > _MOST_LOST * counts.total():
                min_count -= 1
        kept = [token for token, n in counts.items() if n >= min_count]
        return cls(sorted(kept, key=lambda token: (-counts[token], token)))

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(token, UNKNOWN) for token in tokens]

    def encode_any_case(self, tokens: Iterable[str]) -> list[int]:
        """For a sentence that a user asks about: a token that is unknown as typed may be known otherwise."""
        folded = {token.casefold(): index for token, index in reversed(self._ids.items())}
        return [self._ids.get(token) or folded.get(token.casefold(), UNKNOWN) for token in tokens]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.tokens[index] for index in ids if index not in (PAD, END)]
