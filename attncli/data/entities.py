"""Flickr30k Entities: sentences whose phrases have boxes. They are for scoring only."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from attncli.base.errors import UserError
from attncli.base.records import Box

_PHRASE = re.compile(r"\[/EN#(?P<entity>\d+)\S* (?P<words>[^\]]*)\]")


class BoxedPhrase(NamedTuple):
    up_to_its_end: str  # of the sentence
    boxes: list[Box]


class BoxedSentence(NamedTuple):
    text: str
    phrases: list[BoxedPhrase]


def boxed_sentence(folder: Path, picture: str) -> BoxedSentence | None:
    """A picture's first sentence. Its files are named as it is, or as its name is up to the first `_`."""
    stem = Path(picture).stem
    for name in stem, stem.partition("_")[0]:
        sentences, annotations = folder / "Sentences" / f"{name}.txt", folder / "Annotations" / f"{name}.xml"
        if sentences.is_file() and annotations.is_file():
            marked = sentences.read_text("utf-8-sig", "replace").strip().partition("\n")[0]
            return _parse(marked, _boxes(annotations))
    return None


def _parse(marked: str, boxes: dict[str, list[Box]]) -> BoxedSentence:
    phrases = [
        BoxedPhrase(_unmarked(marked[: match.end()]), boxes[match["entity"]])
        for match in _PHRASE.finditer(marked)
        if match["entity"] in boxes
    ]
    return BoxedSentence(_unmarked(marked), phrases)


def _unmarked(marked: str) -> str:
    return _PHRASE.sub(r"\g<words>", marked)


def _boxes(file: Path) -> dict[str, list[Box]]:
    """By entity. One may have several boxes, and one box several entities."""
    boxes = defaultdict(list)
    try:
        root = ElementTree.parse(file).getroot()
        width, height = (float(root.findtext(f"size/{side}", "")) for side in ("width", "height"))
        for thing in root.findall("object[bndbox]"):
            edges = (float(thing.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax"))
            left, top, right, bottom = edges
            for entity in thing.findall("name"):
                boxes[(entity.text or "").strip()].append(
                    (left / width, top / height, right / width, bottom / height)
                )
    except (ElementTree.ParseError, ValueError, ZeroDivisionError) as error:
        raise UserError(
            f"{file} is damaged: it needs a size, and boxes of four numbers ({error})."
        ) from error
    return boxes
