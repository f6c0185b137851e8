"""Finding files in the folder that the user gave. Hidden files, runs, pipes and devices are passed over."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from attncli.api import Note, Source, UserError

_HIDDEN = (".", "~$", "__MACOSX")
_RUN_FILES = {"model.safetensors", "resume.safetensors"}


def data_path(source: Source) -> Path:
    if source.path is None:
        raise UserError("This format reads your own files. Add --data PATH.")
    return source.path


def walk(folder: Path, depth: int = 100) -> Iterator[tuple[str, list[str]]]:
    """Each folder down to `depth`, once, with the names in it."""
    seen = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        is_a_run = "config.json" in names and not _RUN_FILES.isdisjoint(names) and parent != str(folder)
        if is_a_run or os.path.realpath(parent) in seen:
            subfolders.clear()
            continue
        seen.add(os.path.realpath(parent))
        goes_deeper = len(Path(parent).relative_to(folder).parts) < depth
        subfolders[:] = sorted(name for name in subfolders if goes_deeper and not name.startswith(_HIDDEN))
        yield parent, sorted(name for name in names if not name.startswith(_HIDDEN))


def files_in(path: Path, *suffixes: str, depth: int = 1) -> list[Path]:
    """The file given, or a folder's files with these endings: its own, then its subfolders'."""
    if path.is_file():
        return [path]
    files = (
        Path(parent, name)
        for parent, names in walk(path, depth)
        for name in names
        if name.lower().endswith(suffixes)
    )
    return [file for file in files if file.is_file()]


def only(files: Sequence[Path], path: Path, what: str) -> Path:
    if not files:
        raise UserError(f"Found no {what} in {path}. Give the caption file itself as --data.")
    if len(files) > 1:
        raise UserError(
            f"{path} has more than one {what} ({listed(files, path)}). Give the one to use as --data."
        )
    return files[0]


def files_note(files: Sequence[Path], path: Path) -> Note:
    return Note(f"{'File' if len(files) == 1 else 'Files'}: {listed(files, path)}")


def listed(files: Sequence[Path], path: Path) -> str:
    names = [file.name if file == path else os.path.relpath(file, path) for file in files[:5]]
    return ", ".join(names) + (f" and {len(files) - 5:,} more" if len(files) > 5 else "")


def folded(name: str) -> str:
    """A name whatever its case, and however its accents are composed."""
    return unicodedata.normalize("NFC", name).lower()
