"""Turning bytes into text, and telling the user when that took a guess."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from attncli.api import Example, Note, UserError

_HEAD_BYTES = 16_384


class Encoding(NamedTuple):
    name: str = "utf-8"
    guessed: bool = False

    @property
    def is_unicode(self) -> bool:
        return self.name.lower().startswith(("utf", "ascii"))

    def notes(self, what: str, records: Iterable[object]) -> list[Note]:
        """A line for the summary, unless this is Unicode. `what` names the file that gave the records."""
        if self.is_unicode:
            return []
        if not self.guessed:
            return [Note(f"Encoding: {self.name}")]
        captions = [text for record in records if isinstance(record, Example) for text in record.captions]
        sample = max(captions, key=_strangeness, default="")
        shown = "" if sample.isascii() else f', which gives "{_excerpt(sample)}"'
        advice = "If that is wrong, set -o dataset.encoding=NAME, or save it as UTF-8."
        return [Note(f"Encoding: {what} is not Unicode; guessed {self.name}{shown}. {advice}", doubt=True)]


def read_text(file: Path, encoding: str | None = None) -> tuple[str, Encoding]:
    """With every line ending as \\n."""
    try:
        raw = file.read_bytes()
        name = encoding or _detect(raw)
        if name is None:
            raise UnicodeError("it holds binary data")
        return _tidy(raw.decode(name)), Encoding(name, guessed=not encoding)
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None
    except (UnicodeError, LookupError) as error:
        raise UserError(
            f"Cannot read {file} as text ({error}). Save it as UTF-8, or set -o dataset.encoding."
        ) from None


def head(file: Path) -> str:
    """A file's start, for recognising its format. Empty unless it is text."""
    with file.open("rb") as stream:
        raw = stream.read(_HEAD_BYTES)
    name = _detect(raw)
    text = _tidy(raw.decode(name, "replace")) if name else ""
    whole_lines = text.rpartition("\n")[0]
    return whole_lines if whole_lines and len(raw) == _HEAD_BYTES else text


def _detect(raw: bytes) -> str | None:
    import chardet

    return chardet.detect(raw, max_bytes=len(raw) + 1)["encoding"]


def _tidy(text: str) -> str:
    """Without byte-order marks, which joined files have in the middle too, padding, and DOS's end mark."""
    text = text.replace("\ufeff", "").replace("\0", "").removesuffix("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _strangeness(caption: str) -> int:
    """2 with a letter outside ASCII, 1 with only a sign."""
    if caption.isascii():
        return 0
    return 2 if any(sign.isalpha() and not sign.isascii() for sign in caption) else 1


def _excerpt(caption: str) -> str:
    first = next(index for index, sign in enumerate(caption) if not sign.isascii())
    return caption[max(first - 50, 0) : first + 50]
