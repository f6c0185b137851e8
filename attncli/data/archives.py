"""A .zip as the folder that it holds, so that every dataset plugin reads it."""

import stat
import zipfile
import zlib
from collections.abc import Iterator
from lzma import LZMAError
from pathlib import Path

from attncli.base.errors import UserError
from attncli.base.unpacked import Member, check_archive, unpack_once

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # flags of a member


def find_zip(path: Path) -> Path | None:
    """The .zip that `path` is, or the one that lies in it."""
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    zips = [file for file in files if file.suffix.lower() == ".zip" and file.is_file()]
    if len(zips) > 1:
        raise UserError(
            f"{path} has several archives: {', '.join(file.name for file in zips[:5])}. Give the one with "
            "the captions as --data, and one with the pictures as --images."
        )
    return zips[0] if zips else None


def unzipped(archive: Path) -> Path:
    """The folder of its content, without the folders that only wrap it."""
    try:
        folder = unpack_once(archive, _members(archive))
    except (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, NotImplementedError, ValueError) as error:
        raise UserError(f"Cannot unpack {archive} ({error}). Copy or pack it again.") from error
    while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
        folder = inside[0]
    return folder


def _members(archive: Path) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as opened:
        entries = [entry for entry in opened.infolist() if _is_content(entry)]
        check_archive(archive, len(entries), sum(entry.file_size for entry in entries))
        if any(entry.flag_bits & _ENCRYPTED for entry in entries):
            raise UserError(f"{archive} needs a password. Unpack it, and give the folder as --data.")
        for entry in entries:
            with opened.open(entry) as content:
                yield Member(_name(entry), entry.file_size, content)


def _is_content(entry: zipfile.ZipInfo) -> bool:
    """Not a folder, a link, or what macOS adds."""
    is_folder = entry.filename.endswith(("/", "\\"))
    is_clutter = entry.filename.startswith("__MACOSX/") or entry.filename.endswith(".DS_Store")
    return not (is_folder or is_clutter or stat.S_ISLNK(entry.external_attr >> 16))


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS and Linux write names in UTF-8 without saying so, which `zipfile` then takes for cp437."""
    try:
        return entry.filename if entry.flag_bits & _UTF8_NAME else entry.filename.encode("cp437").decode()
    except UnicodeError:
        return entry.filename
