"""What the formats that are one JSON document share."""

import json
from pathlib import Path
from typing import Any

from attn_plugins.datasets._text import caption_files, read_text
from attncli.api import UserError


def json_files(path: Path, *keys: str) -> list[Path]:
    """The JSON files that use all these keys, told without parsing them."""
    files = [file for file in caption_files(path, ".json") if file.suffix.lower() == ".json"]
    return [file for file in files if _has_keys(file.read_bytes().replace(b"\0", b""), keys)]


def read_json(file: Path, encoding: str | None) -> Any:
    try:
        return json.loads(read_text(file, encoding), strict=False)
    except json.JSONDecodeError as error:
        raise UserError(f"{file}:{error.lineno} is not valid JSON: {error.msg}.") from None


def records(file: Path, document: Any, key: str) -> list[Any]:
    if not (isinstance(document, dict) and isinstance(document.get(key), list)):
        raise UserError(f'{file} has no list of "{key}" at its top. Check --dataset.')
    return document[key]


def _has_keys(raw: bytes, keys: tuple[str, ...]) -> bool:
    return all(f'"{key}"'.encode() in raw for key in keys)
