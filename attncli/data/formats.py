"""Which dataset plugin reads a path, and what it reads there."""

from collections.abc import Iterable
from pathlib import Path

from attncli import registry
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.base.records import Example, Note, Problem, Source

DEMO = "shapes"


def choose_dataset(name: str | None, path: Path | None) -> str:
    """The name of the dataset plugin to use: the one given, or the one that recognises `path`."""
    if path and not path.exists():
        raise UserError(f"There is no file or folder {path}. Check --data.")
    if path and path.is_file() and not path.stat().st_size:
        raise UserError(f"{path} is empty.")
    if name:
        return name
    if not path:
        terminal.say(f"No --data given, so using the generated data set '{DEMO}'.")
        return DEMO
    claims, notes = [], []
    for plugin in registry.installed("dataset"):
        try:
            dataset = plugin.load()
            if dataset.recognises(path):
                claims.append((dataset.priority, plugin.name))
        except Exception as error:  # a broken plugin must not stop the others
            notes.append(f"The dataset '{plugin.name}' from {plugin.package} could not look: {error}")
    best = [name for priority, name in claims if priority == max(claims)[0]]
    if not best:
        raise UserError(
            f"Found no captions in a known format in {path}. Give the caption file as --data, or name its "
            "format with --dataset (see `attn plugins`).",
            *notes,
        )
    if len(best) > 1:
        raise UserError(f"{path} can be read as {' or '.join(best)}. Choose with --dataset NAME.")
    return best[0]


def read_records(dataset: registry.PluginSpec, source: Source) -> Iterable[Example | Problem | Note]:
    if source.images and not source.images.is_dir():
        raise UserError(f"There is no folder {source.images}. Check --images.")
    return dataset.build().read(source)
