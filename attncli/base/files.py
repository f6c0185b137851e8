"""Writing files so that a kill or a full disk leaves either the old content or the new."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from attncli.base.errors import UserError


def write_atomically(path: Path, content: bytes | str, durable: bool = True) -> None:
    """Replace `path` in one step. A `durable` write also survives a power cut."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """Delete what a killed writer left behind."""
    for file in folder.glob(".*.partial"):
        file.unlink()


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, ensure_ascii=False, indent=1, default=str) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise UserError(f"{path} is damaged: it is not valid JSON ({error}).") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} is damaged: it should hold one JSON object.")
    return content
