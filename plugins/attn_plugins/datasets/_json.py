"""What the formats that are written in JSON share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from attn_plugins.datasets._files import files_in
from attn_plugins.datasets._text import Encoding, read_text
from attncli.api import UserError


def json_files(path: Path, *keys: str) -> list[Path]:
    """The JSON files that use all these keys, told without parsing them."""
    files = [file for file in files_in(path, ".json") if file.suffix.lower() == ".json"]
    return [file for file in files if _has_keys(file.read_bytes().replace(b"\0", b""), keys)]


def parse(text: str, as_object: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
    """Numbers with a fraction stay as they were written. Raises only JSONDecodeError."""
    try:
        return json.loads(text, strict=False, parse_float=str, object_pairs_hook=as_object)
    except RecursionError:
        raise json.JSONDecodeError("It is nested too deeply", text, 0) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise json.JSONDecodeError("A number is too long", text, 0) from None


def read_json(file: Path, encoding: str | None) -> tuple[Any, Encoding]:
    text, used = read_text(file, encoding)
    try:
        return parse(text), used
    except json.JSONDecodeError as error:
        raise invalid(file, error) from None


def invalid(file: Path, error: json.JSONDecodeError) -> UserError:
    return UserError(f"{file}:{error.lineno} is not valid JSON: {error.msg}.")


def records(file: Path, document: Any, key: str) -> list[Any]:
    if not (isinstance(document, dict) and isinstance(document.get(key), list)):
        raise UserError(f'{file} has no list of "{key}" at its top. Check --dataset.')
    return document[key]


def _has_keys(raw: bytes, keys: tuple[str, ...]) -> bool:
    return all(f'"{key}"'.encode() in raw for key in keys)
