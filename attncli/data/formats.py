"""Which dataset plugin reads a path, and what it reads there."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from attncli import registry
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.records import Example, Note, Problem, Source
from attncli.data.archives import find_zip, unzipped

DEMO = "shapes"


def choose_dataset(name: str | None, path: Path | None) -> str:
    """The name of the dataset plugin to use: the one given, or the one that recognises `path`."""
    if path:
        _check_data(path)
    if name:
        return name
    if not path:
        terminal.say(f"No --data given, so using the generated data set '{DEMO}'.")
        return DEMO
    place = path
    claims, failures = _claims(place)
    if not claims and (archive := find_zip(path)):
        place = unzipped(archive)
        claims, failures = _claims(place)
    if not claims:
        raise UserError(
            f"Found no captions in a known format in {path}. Give the caption file as --data, or name its "
            "format with --dataset (see `attn plugins`).",
            *failures,
        )
    highest = max(dataset.priority for dataset in claims.values())
    best = [name for name, dataset in claims.items() if dataset.priority == highest]
    if len(claims) > 1:
        _refuse_second_source(path, place, best[0], claims)
    if len(best) > 1:
        raise UserError(f"{path} can be read as {' or '.join(best)}. Choose with --dataset NAME.")
    return best[0]


def read_records(dataset: registry.PluginSpec, source: Source) -> Iterable[Example | Problem | Note]:
    reader, path, images = dataset.build(), source.path, source.images
    if images and not images.is_dir():
        if not (pictures := find_zip(images)):
            raise UserError(f"There is no folder {images}. Check --images.")
        images = unzipped(pictures)
    if path and (archive := _zip_for(reader, path)):
        return chain([Note(f"Archive: {archive}")], reader.read(Source(unzipped(archive), images)))
    return reader.read(Source(path, images))


def _check_data(path: Path) -> None:
    if not path.exists():
        raise UserError(f"There is no file or folder {path}. Check --data.")
    if not (path.is_file() or path.is_dir()):
        raise UserError(f"{path} is a pipe or a device. Give a file or a folder as --data.")
    if path.is_file() and not path.stat().st_size:
        raise UserError(f"{path} is empty.")


def _claims(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The datasets that recognise the path, by name, and a line on each that failed to look."""
    claims, failures = {}, []
    for plugin in registry.installed("dataset"):
        try:
            dataset = plugin.load()
            if dataset.recognises(path):
                claims[plugin.name] = dataset
        except Exception as error:  # a broken plugin must not stop the others
            failures.append(f"The dataset '{plugin.name}' from {plugin.package} could not look: {error}")
    return claims, failures


def _refuse_second_source(path: Path, place: Path, best: str, claims: dict[str, Any]) -> None:
    """Priority says how to read a file, but not which of two files holds the captions that are meant."""
    sources = {best: claims[best].caption_files(place)}
    if not sources[best] or place.is_file():
        return
    seen = set(sources[best])
    for name in sorted(claims.keys() - {best}, key=lambda name: (-claims[name].priority, name)):
        if files := [file for file in claims[name].caption_files(place) if file not in seen]:
            sources[name] = files
            seen.update(files)
    if len(sources) > 1:
        raise UserError(
            f"{path} has more than one source of captions. Choose one, or give its file as --data:",
            *(f"  --dataset {name}: {_listed(files, place)}" for name, files in sources.items()),
        )


def _listed(files: list[Path], folder: Path) -> str:
    more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
    return ", ".join(str(file.relative_to(folder)) for file in files[:3]) + more


def _zip_for(reader: Any, path: Path) -> Path | None:
    """The archive to unpack for a reader that does not know `path` as it is.

    A reader that recognises nothing cannot say so, and may open the archive itself.
    """
    from attncli.api import Dataset

    own_members = {name for base in type(reader).__mro__ if base is not Dataset for name in vars(base)}
    if not own_members & {"recognises", "caption_files"}:
        return None
    has_zip = path.suffix.lower() == ".zip" or any(path.glob("*.[zZ][iI][pP]"))
    return find_zip(path) if has_zip and not reader.recognises(path) else None
