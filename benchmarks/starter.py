"""How far to trust a model: `python -m benchmarks.starter MODEL SPLIT COCO OBJECTS [DIR]...`

OBJECTS is a TSV file of each COCO photo's id and classes. Each DIR holds pictures that are no photos.
"""

import re
import sys
from pathlib import Path
from statistics import mean, median

import attncli
from attn_plugins.metrics._annotations import Annotations
from attn_plugins.metrics._objects import named_in
from attncli.app.held_out import pictures_to_score
from attncli.data.truths import truths_of
from attncli.scoring.metrics import choose_metrics
from attncli.scoring.normalise import coco_words
from attncli.scoring.scores import References
from attncli.scoring.texts import ScoredText

_STUTTER = re.compile(r"\b(\w+(?: \w+)?) (?:and )?\1\b")


def share(flags: list[bool]) -> str:
    return f"{mean(flags):.1%} of {len(flags):,}"


def stutters(captions: list) -> str:
    return share([bool(_STUTTER.search(" ".join(coco_words(caption.text)))) for caption in captions])


def report_objects(truths: list, captions: list, table: Path) -> None:
    """The annotations alone say what is there, so that people's captions can be scored too."""
    (chair,) = choose_metrics("chair", {"metric.objects": table, "metric.references": False})
    shown = Annotations(table)
    known = [pair for pair in zip(truths, captions, strict=True) if shown.of(pair[0].name) is not None]
    ours = [(truth, ScoredText(caption.text)) for truth, caption in known]
    peoples = [(truth, text) for truth, _ in known for text in truth.captions]
    for who, pairs in ("the model's", ours), ("people's", peoples):
        absent = [chair.rewards(truth, [text])[0] < 0 for truth, text in pairs]
        print(f"Of {who} captions, name an absent object: {share(absent)}")
        without = [text for truth, text in pairs if "person" not in shown.of(truth.name)]
        named = ["person" in named_in(text.words) for text in without]
        print(f"Of {who} captions of photos with no person, name one: {share(named)}")


def report_confidence(truths: list, captions: list) -> None:
    each = References(truths, choose_metrics("cider")).score([caption.text for caption in captions])
    scores = [each.of_picture(index)["cider"] for index in range(len(captions))]
    ranked = [score for _, score in sorted(zip((c.confidence for c in captions), scores, strict=True))]
    quarter = len(ranked) // 4
    least, most = mean(ranked[:quarter]), mean(ranked[-quarter:])
    print(f"CIDEr-D: {mean(ranked):.1f}")
    print(f"Of the least confident quarter: {least:.1f}; of the most: {most:.1f} ({most / least:.2f}×)")
    print(f"Median confidence: {median(caption.confidence for caption in captions):.2f}")


def main(name: str, split: str, coco: str, objects: str, *others: str) -> None:
    model = attncli.load(name)
    items = pictures_to_score(model.folders, split, {"data": coco}).items
    captions = list(model.stream([item.image for item in items], maps=False))
    truths = truths_of(items, ScoredText)
    report_objects(truths, captions, Path(objects))
    print(f"Stutter: {stutters(captions)}")
    report_confidence(truths, captions)
    for folder in others:
        captions = model.caption(folder)
        confidence = median(caption.confidence for caption in captions)
        print(f"{Path(folder).name}: median confidence {confidence:.2f}; stutter {stutters(captions)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
