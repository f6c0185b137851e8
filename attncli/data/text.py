"""Captions to words to numbers, and back, in any script."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import regex

PAD, END, UNKNOWN = range(3)  # END also starts a caption
RESERVED = ("<pad>", "<end>", "<unk>")

# Scripts written without spaces are read one character at a time.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_RUN = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}][[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d]--{_UNSPACED}]*"
_CLITIC = rf"'s(?![[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}])"
_WORD = regex.compile(
    rf"{_RUN}(?:(?:-|(?!{_CLITIC})'|(?<=\d)[.,:](?=\d)){_RUN})*"
    rf"|{_CLITIC}|[{_UNSPACED}&&[\p{{L}}\p{{N}}]]\p{{M}}*|\p{{Emoji_Presentation}}",
    regex.V1,
)
_NEEDLESS_SPACE = regex.compile(rf"(?<={_UNSPACED}\p{{M}}*) (?={_UNSPACED})| (?='s(?: |$))", regex.V1)


def tokenize(caption: str) -> list[str]:
    """Lower-cased words without punctuation. A possessive 's is a word, as in the COCO scorer."""
    return _WORD.findall(unicodedata.normalize("NFC", caption.lower()).replace("’", "'"))


def detokenize(words: Iterable[str]) -> str:
    return _NEEDLESS_SPACE.sub("", " ".join(words))


class Vocabulary:
    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(dict.fromkeys([*RESERVED, *words]))
        self._ids = {word: index for index, word in enumerate(self.words)}

    @classmethod
    def count(cls, captions: Iterable[Sequence[str]], min_count: int | None = None) -> "Vocabulary":
        """Words seen `min_count` times: by default 5, or fewer if that would lose over 3% of the text."""
        counts = Counter(word for caption in captions for word in caption)
        if min_count is None:
            allowed = 0.03 * counts.total()
            min_count = next(
                k for k in range(5, 0, -1) if sum(n for n in counts.values() if n < k) <= allowed
            )
        return cls(sorted((w for w, n in counts.items() if n >= min_count), key=lambda w: (-counts[w], w)))

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.words[index] for index in ids if index not in (PAD, END)]
