"""Which of COCO's object classes each picture shows."""

import re
from pathlib import Path

from attn_plugins.datasets._json import read_json, records
from attn_plugins.datasets._text import read_text
from attn_plugins.metrics._objects import CLASSES
from attncli.api import UserError

_COCO_NAME = re.compile(r"(?:COCO_\w+_)?0*(\d+)(?:\.\w+)?")


class Annotations:
    def __init__(self, file: Path) -> None:
        self._classes: dict[str, set[str]] = {}
        for name, classes in _from_instances(file) if file.suffix.lower() == ".json" else _from_table(file):
            if strange := classes - CLASSES:
                raise UserError(f"{file} gives {name} '{min(strange)}', which is none of COCO's 80 classes.")
            self._classes.setdefault(_key(name), set()).update(classes)

    def of(self, name: str) -> set[str] | None:
        return self._classes.get(_key(name))


def _key(name: str) -> str:
    """The number in a name such as COCO's own, or else the name."""
    match = _COCO_NAME.fullmatch(name)
    return match[1] if match else name


def _from_instances(file: Path) -> list[tuple[str, set[str]]]:
    document, _ = read_json(file, None)
    try:
        names = {image["id"]: image["file_name"] for image in records(file, document, "images")}
        classes = {kind["id"]: kind["name"] for kind in document["categories"]}
        found = [
            (names[each["image_id"]], {classes[each["category_id"]]}) for each in document["annotations"]
        ]
    except (KeyError, TypeError, UserError):
        raise UserError(
            f"{file} is not a COCO instances file, with images, categories and annotations."
        ) from None
    return [(name, set()) for name in names.values()] + found


def _from_table(file: Path) -> list[tuple[str, set[str]]]:
    """Lines such as "9<tab>bowl,orange", perhaps under a header."""
    lines = [line for line in read_text(file)[0].split("\n") if line.strip()]
    if not any("\t" in line for line in lines):
        raise UserError(
            f"{file} needs a picture, a tab and its classes on each line, as in '9\tbowl,orange'."
        )
    rows = []
    for name, _, listed in (line.partition("\t") for line in lines):
        classes = {kind.strip(' "').lower() for kind in re.split("[,\t]", listed)}
        rows.append((name.strip(' "'), classes - {""}))
    has_header = rows[0][1].isdisjoint(CLASSES) and not re.search(r"[\d.]", rows[0][0])
    return rows[1:] if has_header else rows
