"""Rows from JSON: a list of records, a map from pictures' names, or one record a line."""

import json
from pathlib import Path
from typing import Any

from attn_plugins.datasets._json import invalid, parse
from attn_plugins.datasets._names import names_picture, says_caption, says_picture
from attn_plugins.datasets._rows.sheet import Cell, Sheet, as_cell, from_records
from attn_plugins.datasets._splits import split_named
from attn_plugins.datasets._text import Encoding
from attncli.api import Problem, UserError


def read(file: Path, text: str, encoding: Encoding) -> list[Sheet]:
    """Either form is read under either ending."""
    try:
        document = parse(text, _with_repeats)
    except json.JSONDecodeError as error:
        if file.suffix.lower() == ".json" and error.msg != "Extra data":
            raise invalid(file, error) from None
        return [_read_lines(file, text, encoding)]
    if _is_one_record(file, document):
        return [_sheet(file, {f"{file.name}:1": document}, encoding)]
    return [
        _sheet(file, _items(f"{file.name}:{title}", part), encoding, title)
        for title, part in _parts(document).items()
    ]


def as_record(value: dict[str, Any]) -> dict[str, Cell]:
    """A caption such as {"en": ..., "fr": ...} gives the columns caption.en and caption.fr."""
    record: dict[str, Cell] = {}
    for key, item in value.items():
        cell = as_cell(item)
        if isinstance(item, dict) and not cell and (says_caption(key) or says_picture(key)):
            record |= {f"{key}.{inner}": as_cell(part) for inner, part in item.items()}
        else:
            record[key] = cell
    return record


def _with_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A map that was typed by hand may name a picture once for each of its captions."""
    merged: dict[str, Any] = {}
    for key, value in pairs:
        if key in merged and names_picture(key):
            value = [*_as_list(merged[key]), *_as_list(value)]
        merged[key] = value
    return merged


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _read_lines(file: Path, text: str, encoding: Encoding) -> Sheet:
    lines = {f"{file.name}:{n}": line for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    items = {origin: _parsed_line(line) for origin, line in lines.items()}
    if not any(isinstance(item, dict) for item in items.values()):
        raise UserError(f'{file} has no line like {{"file_name": "dog.jpg", "text": "A dog"}}.')
    return _sheet(file, items, encoding)


def _parsed_line(line: str) -> Any:
    try:
        record = parse(line)
    except json.JSONDecodeError:
        return None
    if isinstance(record, dict) and len(record) == 1 and names_picture(name := next(iter(record))):
        return _from_map(name, record[name])
    return record


def _is_one_record(file: Path, document: Any) -> bool:
    """Whether this is the only line of JSON Lines, and neither a map nor a wrapper."""
    if not isinstance(document, dict) or any(map(names_picture, document)):
        return False
    names_one = any(isinstance(value, str) and names_picture(value) for value in document.values())
    return names_one or (file.suffix.lower() != ".json" and any(map(says_picture, document)))


def _parts(document: Any) -> dict[str, Any]:
    """The document itself, or what it wraps, as in {"data": [...]} or {"train": [...], "test": [...]}."""
    if not isinstance(document, dict) or any(names_picture(key) or key.isdecimal() for key in document):
        return {"": document}
    wrapped = {
        key: value
        for key, value in document.items()
        if _is_list_of_records(value)
        or (isinstance(value, dict) and (split_named(key) or any(map(names_picture, value))))
    }
    return wrapped or {"": document}


def _items(place: str, part: Any) -> dict[str, Any]:
    """Records by their origins."""
    if isinstance(part, list):
        return {f"{place}[{index}]": _from_pair(item) for index, item in enumerate(part)}
    if isinstance(part, dict):
        return {f"{place}[{key}]": _from_map(key, value) for key, value in part.items()}
    return {}


def _from_pair(item: Any) -> Any:
    is_pair = isinstance(item, list) and len(item) == 2
    return {"key": item[0], "value": item[1]} if is_pair else item


def _from_map(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {"key": key, "value": value}
    return value | {"key": key}


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value[:10])


def _sheet(file: Path, items: dict[str, Any], encoding: Encoding, title: str = "") -> Sheet:
    records = {origin: as_record(item) for origin, item in items.items() if isinstance(item, dict)}
    problems = [Problem(origin, "It is not a JSON object.") for origin in items if origin not in records]
    return from_records(file, records, title=title, encoding=encoding, problems=problems)
