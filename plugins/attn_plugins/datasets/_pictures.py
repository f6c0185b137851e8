"""Finding the file that a caption names, even by a path from another machine."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from attncli.api import PICTURE_SUFFIXES, Example, Problem, Source

_SPLITS = {
    **dict.fromkeys(["train", "training", "restval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def split_named(name: str) -> Any:
    return _SPLITS.get(name.strip().lower())


def split_of(file: Path) -> str | None:
    """The split in a name such as captions_val2017.json or train/metadata.csv."""
    return next(filter(None, map(split_named, [*re.split(r"[\W_\d]+", file.stem), file.parent.name])), None)


class Pictures:
    """The pictures under --images, or else around the caption file."""

    def __init__(self, source: Source, caption_file: Path):
        folder = source.path if source.path and source.path.is_dir() else caption_file.parent
        self._roots = [source.images] if source.images else list(dict.fromkeys([caption_file.parent, folder]))
        # In COCO's and Flickr8k's own layouts, the pictures lie beside the caption file's folder.
        if not source.images and folder.name.lower() in ("annotations", "flickr8k_text"):
            self._roots.append(folder.parent)
        self._home = os.path.abspath(caption_file.parent)
        self._found: dict[str, Path | str] = {}

    def example(
        self, name: str, captions: Sequence[str], origin: str, split: str | None = None
    ) -> Example | Problem:
        name = name.strip()
        if name not in self._found:
            self._found[name] = self._find(name)
        found = self._found[name]
        if isinstance(found, str):
            return Problem(origin, found)
        if split and not split_named(split):
            return Problem(origin, f"The split '{split}' is none of train, val and test.")
        return Example(name, found, captions, split_named(split or ""), origin=origin)

    def _find(self, name: str) -> Path | str:
        """The picture's path, or why there is none."""
        name = name.replace("\\", "/")
        for root in self._roots:
            if os.path.isfile(root / name):
                return Path(os.path.abspath(root / name))
        wanted = _parts(name)
        files = self._by_name.get(wanted[0], []) if wanted else []
        shared = [len(os.path.commonprefix([wanted, _parts(str(file))])) for file in files]
        best = [file for file, count in zip(files, shared, strict=True) if count == max(shared)]
        best = [file for file in best if file.is_relative_to(self._home)] or best
        if len(best) > 1:
            return f"'{name}' could be {best[0]} or {best[1]}; choose with --images DIR."
        folders = [root / name.rpartition("/")[0] for root in self._roots if "/" in name]
        if best and max(shared) == 1 and any(map(os.path.isdir, folders)):
            best = []  # its folder is here and lacks it, so a namesake elsewhere is another picture
        return best[0] if best else f"There is no picture '{name}'."

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        seen = set()
        for folder, subfolders, names in os.walk(os.path.abspath(self._roots[-1]), followlinks=True):
            if os.path.realpath(folder) in seen:
                subfolders.clear()
                continue
            seen.add(os.path.realpath(folder))
            subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
            for name in names:
                stem, suffix = os.path.splitext(key := _parts(name)[0])
                if suffix in PICTURE_SUFFIXES:
                    index[key].append(Path(folder, name))
                    index[stem].append(Path(folder, name))
        return index


def _parts(path: str) -> list[str]:
    """From the file's name outwards, whatever the case and however accents are composed."""
    return [
        part for part in unicodedata.normalize("NFC", path).lower().replace("\\", "/").split("/") if part
    ][::-1]
