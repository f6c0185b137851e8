"""Finding the file that a caption names, even by a number or by a path from another machine."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from attn_plugins.datasets._files import folded, walk
from attn_plugins.datasets._splits import split_in, split_named, split_of_folder
from attncli.api import PICTURE_SUFFIXES, Example, Problem, Source

_NUMBER = re.compile(r"(?:coco_[a-z]+\d{4}_)?0*(\d+?)(?:\.0+)?")

Parts = tuple[str, ...]  # of a path, from the file's name outwards


class Entry(NamedTuple):
    """What a caption file says of one picture."""

    name: str
    captions: Sequence[str]
    origin: str
    split: str | None = None  # as written
    group: str | None = None
    file: Path | None = None  # where the picture is, if that is known
    folder: str | None = None  # where a column of its own gives one
    coco_id: int | str | None = None

    @property
    def path(self) -> str:
        name = self.name.strip().replace("\\", "/")
        return f"{self.folder}/{name}" if self.folder and "/" not in name else name


def locate(entries: Iterable[Entry | Problem], source: Source, caption_file: Path) -> list[Example | Problem]:
    """One caption file's entries, each with its picture."""
    entries = list(entries)
    pictures = _Pictures(source, caption_file, [entry for entry in entries if isinstance(entry, Entry)])
    return [pictures.example(entry) if isinstance(entry, Entry) else entry for entry in entries]


class _Pictures:
    """The pictures under --images, or else around the caption file, which has these entries."""

    def __init__(self, source: Source, caption_file: Path, entries: Sequence[Entry]):
        folder = source.path if source.path and source.path.is_dir() else caption_file.parent
        self._roots = [source.images] if source.images else list(dict.fromkeys([caption_file.parent, folder]))
        # In COCO's and Flickr8k's own layouts, the pictures lie beside the caption file's folder.
        if not source.images and folder.name.lower() in ("annotations", "flickr8k_text"):
            self._roots.append(folder.parent)
        self._home = os.path.join(os.path.abspath(caption_file.parent), "")
        self._file_split = split_in(caption_file.stem)
        self._entries = entries
        self._found: dict[tuple[str, str | None], Path | str] = {}

    def example(self, entry: Entry) -> Example | Problem:
        path, split = entry.path, split_named(entry.split) if entry.split else None
        if not entry.file and (path, split) not in self._found:
            self._found[path, split] = self._find(path, split or self._file_split)
        found = entry.file or self._found[path, split]
        if isinstance(found, str):
            return Problem(entry.origin, found)
        if entry.split and not split:
            return Problem(entry.origin, f"The split '{entry.split}' is none of train, val and test.")
        captions = [caption.rstrip("\0").strip() for caption in entry.captions]
        return Example(
            entry.name.strip(),
            found,
            captions,
            split,
            origin=entry.origin,
            group=entry.group,
            coco_id=entry.coco_id,
        )

    def _find(self, name: str, split: str | None) -> Path | str:
        """The picture's path, or why there is none."""
        for root in self._roots:
            if os.path.isfile(path := os.path.join(root, name)):
                return Path(os.path.abspath(path))
        wanted = _parts(name)
        files = self._namesakes(wanted[0]) if wanted else []
        if len(files) > 1:
            most = max(_shared_folders(wanted, file) for file in files)
            files = [file for file in files if _shared_folders(wanted, file) == most]
            files = [file for file in files if file.startswith(self._home)] or files
            files = [file for file in files if split and self._split_around(file) == split] or files
        if len(files) > 1:
            return f"'{name}' could be {files[0]} or {files[1]}; choose with --images DIR."
        for file in files:
            if not (self._is_of_other_folder(name, file) or self._is_of_other_split(name, split, file)):
                return Path(file)
        return f"There is no picture '{name}'."

    def _namesakes(self, name: str) -> list[str]:
        number = _NUMBER.fullmatch(name)
        return self._index.get(name) or (self._index.get(f"/{number[1]}", []) if number else [])

    def _is_of_other_folder(self, name: str, file: str) -> bool:
        """Whether a file in another folder than the name says is another picture, not one that moved."""
        if "/" not in name:
            return False
        wanted = _parts(name)
        shared = _shared_folders(wanted, file)
        if shared == len(wanted) - 1:
            return False
        if not shared and any(os.path.isdir(root / name.rpartition("/")[0]) for root in self._roots):
            return True  # its folder is here and lacks it
        another_name_fits_as_well = self._endings[wanted[: shared + 1]] > 1
        another_name_has_its_folder = _parts(file)[1 : shared + 2] in self._folders
        return another_name_fits_as_well or another_name_has_its_folder

    def _is_of_other_split(self, name: str, split: str | None, file: str) -> bool:
        """Whether test.csv, or a test row with a training row's name, names a file that only train/ has."""
        if not split or "/" in name or not (self._file_split or self._split_counts[name] > 1):
            return False
        folder = os.path.dirname(file)
        is_elsewhere = split_named(os.path.basename(folder)) not in (None, split)
        return is_elsewhere and split in map(split_named, os.listdir(os.path.dirname(folder)))

    def _split_around(self, file: str) -> str | None:
        folders = Path(os.path.relpath(file, self._roots[-1])).parts[:-1]
        return next(filter(None, map(split_of_folder, folders)), None)

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        """The files by name, by name without the ending, and by "/" and their number."""
        index = defaultdict(list)
        for folder, names in walk(Path(os.path.abspath(self._roots[-1]))):
            for name in names:
                stem, suffix = os.path.splitext(folded(name))
                if suffix in PICTURE_SUFFIXES:
                    number = _NUMBER.fullmatch(stem)
                    for key in [stem + suffix, stem] + ([f"/{number[1]}"] if number else []):
                        index[key].append(os.path.join(folder, name))
        return index

    @cached_property
    def _endings(self) -> Counter[Parts]:
        """How many different names end in these parts."""
        names = set(map(_parts, {entry.path for entry in self._entries}))
        return Counter(parts[: count + 1] for parts in names for count in range(len(parts)))

    @cached_property
    def _split_counts(self) -> Counter[str]:
        """In how many splits each name stands."""
        return Counter(path for path, _ in {(entry.path, entry.split) for entry in self._entries})

    @cached_property
    def _folders(self) -> set[Parts]:
        return {ending[1:] for ending in self._endings if len(ending) > 1}


def _parts(path: str) -> Parts:
    return tuple(part for part in folded(path).replace("\\", "/").split("/") if part not in ("", "."))[::-1]


def _shared_folders(wanted: Parts, file: str) -> int:
    return len(os.path.commonprefix([wanted[1:], _parts(file)[1:]]))
