"""Captions as lines of text, JSON Lines, CSV or COCO results, each as soon as it is ready."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from attncli.base.terminal import CONTROL, printable
from attncli.render.tables import csv_line

CSV_HEADER = "image,caption,score,confidence"
DOUBTFUL = 0.3  # the confidence below which a terminal marks a caption


class Listed(NamedTuple):
    image: str
    coco_id: int | str
    ranked: list[tuple[str, float]]  # captions and their scores, best first
    confidence: float | None  # of the best
    error: str | None = None  # why there are no captions


def coco_ids(files: Sequence[Path]) -> dict[Path, int | str]:
    """The number in a name such as COCO's own, else the name, else the path: the first that is unique."""
    numbers = {file: _number(file) for file in files}
    of_number, of_name = Counter(numbers.values()), Counter(file.name for file in numbers)
    ids: dict[Path, int | str] = {}
    for file, number in numbers.items():
        if number is not None and of_number[number] == 1:
            ids[file] = number
        else:
            ids[file] = file.name if of_name[file.name] == 1 else str(file)
    return ids


def _number(file: Path) -> int | None:
    match = re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", file.stem)
    return int(match[1]) if match else None


def _json(row: dict[str, Any]) -> str:
    return CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(row, ensure_ascii=False))


def _text(rows: Iterable[Listed]) -> Iterator[str]:
    marks_doubt = sys.stdout.isatty()
    for row in rows:
        if row.error:
            yield f"{printable(row.image)}\t"
        for text, score in row.ranked:
            line = f"{printable(row.image)}\t{printable(text)}"
            if len(row.ranked) > 1:
                line += f"\t{score:.3f}"
            if marks_doubt and row.confidence is not None and row.confidence < DOUBTFUL:
                line += f"\t(doubtful: confidence {row.confidence:.2f})"
            yield line


def _jsonl(rows: Iterable[Listed]) -> Iterator[str]:
    for row in rows:
        if row.error:
            yield _json({"image": row.image, "caption": None, "error": row.error})
            continue
        best, *others = ({"caption": text, "score": round(score, 4)} for text, score in row.ranked)
        record: dict[str, Any] = {
            "image": row.image,
            **best,
            "confidence": row.confidence and round(row.confidence, 4),
        }
        if others:
            record["alternatives"] = others
        yield _json(record)


def _csv(rows: Iterable[Listed]) -> Iterator[str]:
    """A picture's lines come together."""
    yield CSV_HEADER
    for row in rows:
        confidence = "" if row.confidence is None else round(row.confidence, 4)
        cells = [[row.image, text, round(score, 4), confidence] for text, score in row.ranked]
        yield "\n".join(map(csv_line, cells or [[row.image, "", "", ""]]))


def _coco(rows: Iterable[Listed]) -> Iterator[str]:
    opening = "["
    for row in rows:
        yield opening + _json({"image_id": row.coco_id, "caption": row.ranked[0][0]})
        opening = ","
    yield "[]" if opening == "[" else "]"


FORMATS = {"text": _text, "jsonl": _jsonl, "csv": _csv, "coco": _coco}
