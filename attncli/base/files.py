"""Writing files so that a kill or a full disk leaves either the old content or the new."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from attncli.base.errors import UserError

SIGNATURE = "attncli-generated"  # in each figure and report, near its start or its end
_SIGNED_BYTES = 1500


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Refuse to replace a file that `attn` did not make, unless told to."""
    target = Path(os.path.realpath(path))
    if target.exists() and not (target.is_file() and (overwrite or _is_signed(target))):
        raise UserError(f"{path} exists, and attn did not make it. Choose another --out, or add --overwrite.")


def _is_signed(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_SIGNED_BYTES)
        file.seek(max(0, path.stat().st_size - _SIGNED_BYTES))
        return SIGNATURE.encode() in start + file.read()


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
    for file in folder.glob("." + "[0-9a-f]" * 32 + ".partial"):
        file.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, ensure_ascii=False, indent=1, default=str) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: it is not valid JSON ({error}).") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} is damaged: it should hold one JSON object.")
    return content


def cache_root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("ATTN_CACHE") or Path(home, "attncli"))
