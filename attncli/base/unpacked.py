"""The cache of unpacked archives: a folder for each, which appears in one step and lists what it holds."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.files import cache_root

MAX_FILES = 1_000_000
MAX_GROWTH = 100  # times the archive's own size
ALWAYS_ALLOWED = 256 * 10**6  # bytes, however small the archive

_MANIFEST = "attn-unpacked.json"  # each file's name and size
_CONTENT = "files"
_PARTIAL = ".attn-unpacking.partial"


class Member(NamedTuple):
    """One file of an archive."""

    name: str
    size: int
    content: IO[bytes]


def unpack_once(archive: Path, members: Iterable[Member], part: str = "") -> Path:
    """The folder that holds these members. They are not read if it has them from this archive already.

    `part` tells apart several sets of members from one archive.
    """
    folder = _root() / _folder_name(archive, part)
    try:
        if not _is_whole(folder):
            with _lock():
                if not _is_whole(folder):  # another run may just have made it
                    _make(folder, archive, members)
    except OSError as error:
        raise UserError(f"Cannot unpack {archive} into {_root()}: {error.strerror or error}.") from error
    return folder / _CONTENT


def check_archive(archive: Path, files: int, size: int) -> None:
    """Refuse an archive that holds this many files, or bytes, if that is over the limits."""
    advice = "If you trust it, unpack it yourself and give the folder as --data."
    if files > MAX_FILES:
        raise UserError(f"{archive} holds more than {MAX_FILES:,} files. {advice}")
    if size > ALWAYS_ALLOWED and size > MAX_GROWTH * archive.stat().st_size:
        raise UserError(f"{archive} unpacks to more than {MAX_GROWTH} times its size. {advice}")


def usage() -> Iterator[tuple[Path, int, int]]:
    """Each unpacked archive's folder, with its number of files and of bytes."""
    for manifest in sorted(_root().glob(f"*/{_MANIFEST}")):
        sizes = _listed(manifest.parent) or {}
        yield manifest.parent, len(sizes), sum(sizes.values())


def clear() -> None:
    """Delete what was unpacked, and nothing that someone else has put there."""
    if _root().is_dir():
        with _lock():
            shutil.rmtree(_root() / _PARTIAL, ignore_errors=True)
            for folder, _, _ in list(usage()):
                _remove(folder)


def _root() -> Path:
    return cache_root().absolute() / "unpacked"


def _lock() -> AbstractContextManager[object]:
    from filelock import FileLock

    _root().mkdir(parents=True, exist_ok=True)
    return FileLock(_root() / ".lock")


def _folder_name(archive: Path, part: str) -> str:
    status = archive.stat()
    identity = (str(archive.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns, part)
    label = re.sub(r"\W+", "-", archive.name)[:40]
    return f"{label}-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]}"


def _listed(folder: Path) -> dict[str, int] | None:
    try:
        return json.loads((folder / _MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None


def _is_whole(folder: Path) -> bool:
    """A power cut or a cleaner of old files may have been at it."""
    sizes = _listed(folder)
    try:
        return sizes is not None and all(
            os.path.getsize(f"{folder}/{_CONTENT}/{name}") == size for name, size in sizes.items()
        )
    except OSError:
        return False


def _make(folder: Path, archive: Path, members: Iterable[Member]) -> None:
    terminal.say(f"Unpacking {archive} into the cache.")
    partial = _root() / _PARTIAL
    shutil.rmtree(partial, ignore_errors=True)  # what a killed run left
    try:
        (partial / _CONTENT).mkdir(parents=True)
        sizes = _write(partial / _CONTENT, archive, members)
        (partial / _MANIFEST).write_text(json.dumps(sizes))
        shutil.rmtree(folder, ignore_errors=True)  # an earlier copy that is no longer whole
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _write(place: Path, archive: Path, members: Iterable[Member]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    total, room = 0, shutil.disk_usage(place).free
    for member in members:
        total += member.size
        check_archive(archive, len(sizes) + 1, total)
        if total > room:
            raise UserError(f"There is no room to unpack {archive} in {_root()}. Set ATTN_CACHE elsewhere.")
        name = _inner_name(archive, member.name)
        if name in sizes:
            raise UserError(f"{archive} holds two files named {name}. Pack it again with one.")
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        with (place / name).open("xb") as file:
            shutil.copyfileobj(member.content, file)
            sizes[name] = file.tell()
    return sizes


def _inner_name(archive: Path, name: str) -> str:
    path = PureWindowsPath(name)  # knows both kinds of slash, and drives
    if path.anchor or ".." in path.parts or not path.parts or "\0" in name:
        raise UserError(f"{archive} holds '{name}', which would lie outside its folder. Pack it again.")
    return path.as_posix()


def _remove(folder: Path) -> None:
    for name in _listed(folder) or {}:
        (folder / _CONTENT / _inner_name(folder, name)).unlink(missing_ok=True)
    (folder / _MANIFEST).unlink()
    for inner, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):  # it holds someone else's file
            os.rmdir(inner)
