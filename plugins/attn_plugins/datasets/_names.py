"""What a column's name, or a cell's look, says about its content."""

import re

from attncli.api import PICTURE_SUFFIXES

PICTURE_ENDING = "(?:" + "|".join(map(re.escape, PICTURE_SUFFIXES)) + r")(?:#\w+)*"
_PICTURE_NAME = re.compile(rf"{PICTURE_ENDING}\s*$", re.IGNORECASE)

# Plain names of the picture's column, the surest first.
_PICTURE = r"(image|img|photo|picture|pic)"
PICTURE = (
    re.compile(rf"{_PICTURE}(name|path|file|filename)?|file(name|path)?|path"),
    re.compile(rf"({_PICTURE}|file|coco)(id|no|number)"),
    re.compile(r"id|key|name|stem"),
)
CAPTION = re.compile(r"(caption|text|txt|sentence|description|raw|alt|alttext|prompt)s?(\d*|[a-z]{2})")
REMARK = re.compile(r"(comment|note|remark)s?(\d*|[a-z]{2})")
LABEL = re.compile(r"(label|title|answer|target|value)s?")
FOLDER = re.compile(r"(image|img|sub)?(folder|dir|directory)(name)?")
_CAPTION_WORD = re.compile(r"caption|description")
_COUNTING = re.compile(
    r"\w*ids?|no|nr|num|number|index|idx|unnamed|key|count|len|length|score|rating|confidence|width|height"
    r"|size|year|date|time"
)
_CREDITING = re.compile(
    r"(photographer|annotator|author|artist|creator|owner|user|username|worker|reviewer|labell?er|editor"
    r"|by|credit|copyright|licen[cs]e|source|camera|model|lang|language|status|type|url|hash)s?"
)


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def names_picture(cell: str) -> bool:
    return bool(_PICTURE_NAME.search(cell))


def says_picture(name: str) -> bool:
    return any(pattern.fullmatch(plain(name)) for pattern in PICTURE)


def says_caption(name: str) -> bool:
    return bool(CAPTION.fullmatch(plain(name)) or _CAPTION_WORD.search(plain(name)))


def says_count(name: str) -> bool:
    """Such as comment_number or rating."""
    return any(map(_COUNTING.fullmatch, _words(name)))


def says_credit(name: str) -> bool:
    """Such as photographer or caption_source, but not user_caption."""
    words = _words(name)
    return any(map(_CREDITING.fullmatch, words)) and not says_caption(words[-1])


def is_header(cells: list[str]) -> bool:
    has_captions = any(says_caption(cell) or REMARK.fullmatch(plain(cell)) for cell in cells)
    return has_captions and any(map(says_picture, cells))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
