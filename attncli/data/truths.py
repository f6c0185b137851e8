"""A corpus's items as metrics see them."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from attncli.api import Text, Truth
from attncli.data.corpus import Item
from attncli.data.pictures import ARRAYS, load_picture
from attncli.data.texts import no_picture


def truths_of(items: Iterable[Item], text: type[Text]) -> list[Truth]:
    return [
        Truth(
            item.image.name.removesuffix(ARRAYS) if isinstance(item.image, Path) else item.id,
            [text(caption) for caption in item.captions],
            None if item.image is no_picture else partial(load_picture, item.image),
        )
        for item in items
    ]
