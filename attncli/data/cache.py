"""The feature cache that runs share: a folder per encoder set-up, and in it a file per picture.

Each file appears in one step, so a killed run loses nothing and two runs can fill one folder at once.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attncli.base.files import write_atomically

_VERSION = 1  # raise it when the same picture would give other features


def cache_root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("ATTN_CACHE") or Path(home, "attncli")) / "features"


class FeatureCache:
    def __init__(self, label: str, identity: Any, entry_bytes: int) -> None:
        key = hashlib.sha256(json.dumps([_VERSION, identity], sort_keys=True).encode()).hexdigest()
        self.folder = cache_root() / f"{label}-{key[:16]}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self._entry_bytes = entry_bytes

    def path(self, digest: str) -> Path:
        return self.folder / f"{digest}.f16"

    def __contains__(self, digest: str) -> bool:
        path = self.path(digest)
        return path.exists() and path.stat().st_size == self._entry_bytes

    def add(self, digest: str, content: bytes) -> None:
        write_atomically(self.path(digest), content, durable=False)


def usage() -> Iterator[tuple[Path, int, int]]:
    """Each cache folder, with its number of pictures and of bytes."""
    for folder in sorted(cache_root().glob("*-" + "[0-9a-f]" * 16)):
        sizes = [file.stat().st_size for file in folder.glob("*.f16")]
        yield folder, len(sizes), sum(sizes)


def clear() -> None:
    for folder, _, _ in list(usage()):
        shutil.rmtree(folder)
