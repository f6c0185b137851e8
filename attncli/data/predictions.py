"""Any system's captions from a file: COCO results, JSON Lines or a table."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from attncli.base.errors import UserError
from attncli.base.records import Note
from attncli.data.tables import TITLE_LINES, decoded, find_header, lines_of, named_rows

# Columns' names without spaces or signs, the surest first.
_PICTURE = ("imageid", "imgid", "image", "filename", "imagename", "imagepath", "file", "path", "img", "id")
_CAPTION = ("caption", "prediction", "predictedcaption", "generatedcaption", "generatedtext", "text")
_FORMS = (
    'COCO results such as [{"image_id": 42, "caption": "A dog"}], JSON Lines, or a CSV file with a header'
)
_INK = re.compile(r"\S")
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@])")  # as `attn caption --format csv` writes it


class Prediction(NamedTuple):
    picture: str  # an id, a name or a path
    caption: str
    origin: str


def read_predictions(file: Path, notes: list[Note]) -> list[Prediction]:
    if not file.is_file():
        raise UserError(f"There is no file {file}. Check --predictions.")
    text = decoded(file, notes)
    if text is None:
        raise UserError(f"{file} is not text. --predictions takes {_FORMS}.")
    is_json = file.suffix.lower() in (".json", ".jsonl") or text.lstrip().startswith(("[", "{"))
    records = _json_records(file, text) if is_json else _table_records(file, text)
    if not (predictions := [_prediction(*record) for record in records]):
        raise UserError(f"{file} has no captions. --predictions takes {_FORMS}.")
    return predictions


def _prediction(origin: str, record: Any) -> Prediction:
    names = list(record) if isinstance(record, dict) else []
    pictures, captions = _columns(names, _PICTURE), _columns(names, _CAPTION)
    if not (pictures and captions):
        raise UserError(
            f"{origin} needs an image_id or an image, and a caption. --predictions takes {_FORMS}."
        )
    if len(captions) > 1:
        raise UserError(f"{origin} has both '{captions[0]}' and '{captions[1]}'. Keep only the system's own.")
    picture, caption = record[pictures[0]], record[captions[0]]
    if isinstance(caption, list) and len(caption) == 1:  # as pycocoevalcap's scorers take it
        caption = caption[0]
    if not isinstance(caption, str):
        raise UserError(f"{origin}: the caption must be one text, not {json.dumps(caption)[:60]}.")
    return Prediction(str(picture).strip(), caption.strip(), origin)


def _columns(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    return [name for each in wanted for name in names if re.sub(r"[\W_]", "", name.lower()) == each]


def _json_records(file: Path, text: str) -> Iterator[tuple[str, Any]]:
    """One list of records, or one record after another."""
    decoder, rest, line = json.JSONDecoder(strict=False), 0, 1
    while opening := _INK.search(text, rest):
        line += text.count("\n", rest, opening.start())
        try:
            value, rest = decoder.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            raise UserError(f"{file}:{error.lineno} is not valid JSON: {error.msg}.") from None
        except (ValueError, RecursionError) as error:
            raise UserError(f"{file}:{line} is not valid JSON: {error}.") from None
        if isinstance(value, list):
            yield from ((f"{file.name}[{index}]", record) for index, record in enumerate(value))
        else:
            yield f"{file.name}:{line}", value
        line += text.count("\n", opening.start(), rest)


def _table_records(file: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    lines = lines_of(text)
    header = find_header(
        lines[:TITLE_LINES], lambda names: all(_columns(names, c) for c in (_PICTURE, _CAPTION))
    )
    if header is None:
        raise UserError(f"{file} has no header such as image,caption. --predictions takes {_FORMS}.")
    for number, row in named_rows(file, lines, header, _columns(header.names, _CAPTION)[0]):
        yield f"{file.name}:{number}", {name: _FORMULA_GUARD.sub("", cell) for name, cell in row.items()}
