"""Captions as lines of text, JSON Lines, CSV or COCO results, each as soon as it is ready."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attncli.base.terminal import CONTROL, printable
from attncli.render.tables import csv_line

if TYPE_CHECKING:
    from attncli.captions import Caption


def _ranked(caption: "Caption") -> list[tuple[str, float]]:
    return [(text, round(score, 4)) for text, score in [(caption.text, caption.score), *caption.alternatives]]


def _json(row: dict[str, Any]) -> str:
    return CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(row, ensure_ascii=False))


def _text(captions: Iterable["Caption"]) -> Iterator[str]:
    for caption in captions:
        for text, score in _ranked(caption):
            cells = [caption.image, text, f"{score:.3f}"][: 3 if caption.alternatives else 2]
            yield "\t".join(map(printable, cells))


def _jsonl(captions: Iterable["Caption"]) -> Iterator[str]:
    for caption in captions:
        best, *rest = ({"caption": text, "score": score} for text, score in _ranked(caption))
        yield _json({"image": str(caption.image), **best, **({"alternatives": rest} if rest else {})})


def _csv(captions: Iterable["Caption"]) -> Iterator[str]:
    yield "image,caption,score"
    for caption in captions:
        yield from (csv_line([str(caption.image), *ranked]) for ranked in _ranked(caption))


def _coco(captions: Iterable["Caption"]) -> Iterator[str]:
    """An image's id is the number in a name such as COCO's own, and otherwise the file's name."""
    opening = "["
    for caption in captions:
        file = Path(str(caption.image))
        number = re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", file.stem)
        yield opening + _json({"image_id": int(number[1]) if number else file.name, "caption": caption.text})
        opening = ","
    yield "[]" if opening == "[" else "]"


FORMATS = {"text": _text, "jsonl": _jsonl, "csv": _csv, "coco": _coco}
