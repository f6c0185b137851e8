"""Format 1's models, checkpoints and splits, in today's terms."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from attncli.data.corpus import Corpus, hash_of
from attncli.data.splits import lot
from attncli.model.captioner import Captioner
from attncli.store.tensors import prefixed, under
from attncli.text.lower_case import LowerCase

# In the order in which the optimiser numbered them.
_NAMES = {
    "captioner.embedding": "language.embedding",
    "captioner.word_bias": "language.bias",
    "captioner.feature_mean": "projector.mean",
    "captioner.feature_scale": "projector.scale",
    "captioner.projection.": "projector.linear.",
    "captioner.position.": "projector.position.",
    "captioner.norm.": "projector.norm.",
    "captioner.decoder.": "language.decoder.",
    "vision.": "vision.",
}


def blueprint(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"tokenizer": {"kind": LowerCase.kind}}


def renamed(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    result: dict[str, Tensor] = {}
    for old, new in _NAMES.items():
        result |= prefixed(new, under(old, tensors))
    return result


def learner_state(old: Mapping[str, Tensor], model: Captioner, decays: bool) -> dict[str, Tensor]:
    """The optimiser's moments were kept by number: group by group, of one rate and weight decay each."""
    trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    groups: dict[tuple[bool, bool], list[str]] = {}
    for prefix in _NAMES.values():
        for name in (name for name in trained if name.startswith(prefix)):
            slow = prefix == "vision." and model.vision.pretrained
            groups.setdefault((slow, decays and trained[name].ndim > 1), []).append(name)
    state = {"baseline": old["live/baseline"]} | prefixed("average/", renamed(under("average/", old)))
    for number, name in enumerate(name for group in groups.values() for name in group):
        state |= prefixed(f"moments/{name}/", under(f"optimiser/{number}/", old))
    return state


def history(old: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """CIDEr-D was computed on the model's own tokens."""
    return [record | {"cider_as_written": record["cider"]} for record in old]


def fingerprint(corpus: Corpus) -> dict[str, str]:
    split = LowerCase().split
    return corpus.fingerprint() | {
        "captions": hash_of(repr([split(caption) for caption in item.captions]) for item in corpus.items),
        "split": hash_of(str(item.split) for item in corpus.items),
    }


def assign_splits(corpus: Corpus, seed: int) -> None:
    """A run kept no record of its split, so it is drawn again just as it was drawn then."""
    given = {item.split for item in corpus.items}
    free = [item for item in corpus.items if not item.split or (item.split == "train" and "val" not in given)]
    lots = {item.digest: lot(item.digest, seed) for item in free}
    if not lots:
        return
    share = min(0.1, 5000 / len(lots))
    val_limit = max(share, min(lots.values()))
    for item in free:
        if "val" not in given and lots[item.digest] <= val_limit:
            item.split = "val"
        elif not given & {"train", "test"} and lots[item.digest] > 1 - share and len(lots) >= 10:
            item.split = "test"
        else:
            item.split = "train"
