"""The feature cache that runs share: a folder per encoder set-up, and in it a file per picture.

Each file appears in one step, so a killed run loses nothing and two runs can fill one folder at once. It
ends in a checksum, since a power cut can leave a file of the right size that holds only zeros.
"""

import hashlib
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from attncli.base.errors import UserError
from attncli.base.files import cache_root, remove_partials, write_atomically

_VERSION = 2  # raise it when the same picture would give other features
_CHECKSUM_BYTES = 4
_HEX = "[0-9a-f]"


class FeatureCache:
    def __init__(self, label: str, identity: Any) -> None:
        key = hashlib.sha256(json.dumps([_VERSION, identity], sort_keys=True).encode()).hexdigest()
        self.folder = cache_root() / "features" / f"{label}-{key[:16]}"
        self.folder.mkdir(parents=True, exist_ok=True)

    def __contains__(self, digest: str) -> bool:
        try:
            entry = memoryview(self._path(digest).read_bytes())
        except FileNotFoundError:
            return False
        content, checksum = entry[:-_CHECKSUM_BYTES], entry[-_CHECKSUM_BYTES:]
        return bool(content) and checksum == _checksum(content)

    def add(self, digest: str, content: bytes) -> None:
        write_atomically(self._path(digest), content + _checksum(content), durable=False)

    def read_into(self, digest: str, buffer: Any) -> None:
        try:
            with self._path(digest).open("rb", buffering=0) as file:
                file.readinto(buffer)
        except FileNotFoundError:
            raise UserError("The feature cache was cleared meanwhile. Run again, or --resume.") from None

    def _path(self, digest: str) -> Path:
        return self.folder / f"{digest}.f16"


def usage() -> Iterator[tuple[Path, int, int]]:
    """Each cache folder, with its number of entries and of bytes."""
    for folder in _folders():
        sizes = [file.stat().st_size for file in _entries(folder)]
        yield folder, len(sizes), sum(sizes)


def clear() -> None:
    """Delete the entries, and nothing else that lies among them."""
    for folder in _folders():
        for file in _entries(folder):
            file.unlink(missing_ok=True)
        remove_partials(folder)
        with suppress(OSError):  # it is not empty
            folder.rmdir()


def _folders() -> list[Path]:
    return sorted(path for path in cache_root().glob(f"features/*-{_HEX * 16}") if path.is_dir())


def _entries(folder: Path) -> list[Path]:
    return [path for path in folder.glob(f"{_HEX * 32}.f16") if path.is_file()]


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
