"""Which picture each prediction is for."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from attncli.base.errors import UserError
from attncli.base.records import Note
from attncli.data.corpus import Item
from attncli.data.predictions import Prediction

_NUMBER = re.compile(r"(?:coco_\w+_)?0*(\d+?)(?:\.0+)?")
_NAMED = 5

_Finder = Callable[[str], list[Item]]


def captions_for(
    scored: Sequence[Item], everything: Sequence[Item], predictions: Sequence[Prediction], notes: list[Note]
) -> list[str]:
    """The one caption of each `scored` item. The data's other items may have one too."""
    find, wanted = _finder(everything, predictions), set(map(id, scored))
    found: dict[int, Prediction] = {}
    unknown = []
    for prediction in predictions:
        items = find(prediction.picture)
        if len(items) > 1:
            items = [item for item in items if id(item) in wanted] or items[:1]
        if not items:
            unknown.append(f"{prediction.origin}: '{prediction.picture}'")
        elif len(items) > 1:
            raise UserError(
                f"{prediction.origin}: '{prediction.picture}' could be {items[0].id} or {items[1].id}. "
                "Give each picture's folder too."
            )
        elif id(items[0]) in wanted and found.setdefault(id(items[0]), prediction) is not prediction:
            raise UserError(
                f"{found[id(items[0])].origin} and {prediction.origin} are both for {items[0].id}. "
                "Keep one caption for each picture."
            )
    if unknown:
        raise _listing(
            f"{len(unknown):,} prediction(s) are for pictures that the data does not have:", unknown
        )
    if missing := [item.id for item in scored if id(item) not in found]:
        raise _listing(
            f"{len(missing):,} of the {len(scored):,} pictures have no prediction. Add them, or choose the "
            "predictions' own --split:",
            missing,
        )
    if others := len(predictions) - len(found):
        notes.append(Note(f"Passing over {others:,} prediction(s) for other splits."))
    if empty := [each.origin for each in found.values() if not each.caption]:
        notes.append(Note(f"{len(empty):,} caption(s) are empty, such as {empty[0]}.", doubt=True))
    return [found[id(item)].caption for item in scored]


def _finder(items: Sequence[Item], predictions: Sequence[Prediction]) -> _Finder:
    """A file names all its pictures one way, as id 7 need not be 7.jpg. Of equals, the annotations' ids."""
    ways = _by_annotation_id(items), _by_name(items)
    return max(ways, key=lambda find: sum(bool(find(each.picture)) for each in predictions))


def _by_annotation_id(items: Sequence[Item]) -> _Finder:
    index = defaultdict(list)
    for item in items:
        if item.coco_id is not None:
            index[_plain_number(str(item.coco_id))].append(item)
    return lambda name: index.get(_plain_number(name), [])


def _by_name(items: Sequence[Item]) -> _Finder:
    """By the file's name, stem or number. Of namesakes, those with the most folders in common."""
    index = defaultdict(list)
    for item in items:
        file = PurePosixPath(_parts(item)[0])
        for key in {file.name, _plain_number(file.stem), _split(item.id)[0]}:
            index[key].append(item)

    def find(name: str) -> list[Item]:
        parts = _split(name)
        namesakes = index.get(_plain_number(parts[0]), [])
        shared = [len(os.path.commonprefix([parts[1:], _parts(item)[1:]])) for item in namesakes]
        most = max(shared, default=0)
        return [item for item, count in zip(namesakes, shared, strict=True) if count == most]

    return find


def _parts(item: Item) -> list[str]:
    return _split(str(item.image) if isinstance(item.image, Path) else item.id)


def _split(path: str) -> list[str]:
    """From the file's name outwards."""
    return re.split(r"[/\\]", unicodedata.normalize("NFC", path).casefold())[::-1]


def _plain_number(name: str) -> str:
    """42 for 000042, 42.0 and coco_val2014_000042; any other name as it is."""
    match = _NUMBER.fullmatch(name)
    return match[1] if match else name


def _listing(heading: str, names: Sequence[str]) -> UserError:
    more = [f"  and {len(names) - _NAMED:,} more"] if len(names) > _NAMED else []
    return UserError(heading, *(f"  {name}" for name in names[:_NAMED]), *more)
