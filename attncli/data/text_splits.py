"""Which captions without pictures are trained on."""

from collections.abc import Sequence

from attncli.base.records import Note
from attncli.data.corpus import Corpus, Item
from attncli.data.splits import lot
from attncli.text.pieces import without_accidents

_SHARE, _MOST = 0.1, 1000  # texts for validation


def split_alone(texts: Corpus, seed: int) -> None:
    """With no captioned pictures, a few texts are held out for validation."""
    lots = [lot(item.digest, seed) for item in texts.items]
    share = min(_SHARE, _MOST / len(lots))
    limit = max(share, min(lots))  # so at least one
    for item, drawn in zip(texts.items, lots, strict=True):
        item.split = "val" if drawn <= limit else "train"


def split_beside(texts: Corpus, pictures: Corpus) -> None:
    """All are for training, but those with a caption that only held-out pictures have."""
    held_out = _plain_captions(pictures.split("val") + pictures.split("test"))
    held_out -= _plain_captions(pictures.split("train"))
    for item in texts.items:
        item.split = "train" if held_out.isdisjoint(_plain_captions([item])) else None
    if count := sum(len(item.captions) for item in texts.items if item.split is None):
        texts.notes.append(
            Note(f"Left out {count:,} captions of texts that share one with a held-out picture")
        )


def _plain_captions(items: Sequence[Item]) -> set[str]:
    return {without_accidents(caption).casefold() for item in items for caption in item.captions}
