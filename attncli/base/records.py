"""What a dataset plugin is given, and what it yields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

PICTURE_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".heic",
    ".heif",
)  # fmt: skip


Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the picture


class Region(NamedTuple):
    """Where the thing that a word names is."""

    word: str
    box: Box


@dataclass(frozen=True)
class Example:
    """A picture and captions for it. Examples with the same file are merged."""

    id: str
    image: Path | Callable[[], Any]  # it gives a PIL image, an array of pixels, or named arrays of features
    captions: Sequence[str]
    split: Literal["train", "val", "test"] | None = None  # None lets the core choose
    regions: Sequence[Region] = ()  # a repeated word's regions come in the caption's order
    origin: str = ""  # "file:line", for messages
    group: str | None = None  # such as a patient or a video, whose pictures stay in one split


class Problem(NamedTuple):
    """Something in the data that cannot be used. The user is shown each one."""

    origin: str
    reason: str


class Note(NamedTuple):
    """One line on how the data was read, such as its file and columns. The user sees it before training."""

    text: str
    doubt: bool = False  # it reports a guess, so even `--quiet` shows it


@dataclass(frozen=True)
class Source:
    """What the user gave as `--data` and `--images`."""

    path: Path | None = None
    images: Path | None = None
