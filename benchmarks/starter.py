"""How far to trust a model: `python -m benchmarks.starter MODEL SPLIT COCO OBJECTS [DIR]...`

OBJECTS is a TSV file of each COCO photo's id and classes. Each DIR holds pictures that are no photos.
"""

import re
import sys
from pathlib import Path
from statistics import mean, median

import attncli
from attncli.app.held_out import pictures_to_score
from attncli.scoring.cider import CiderD, count_grams
from attncli.scoring.normalise import coco_words
from benchmarks.objects import ObjectNames

_STUTTER = re.compile(r"\b(\w+(?: \w+)?) (?:and )?\1\b")


def share(flags: list[bool]) -> str:
    return f"{mean(flags):.1%} of {len(flags):,}"


def stutters(captions: list) -> str:
    return share([bool(_STUTTER.search(" ".join(coco_words(caption.text)))) for caption in captions])


def report_objects(items: list, captions: list, table: Path) -> None:
    rows = (line.split("\t") for line in table.read_text().splitlines()[1:])
    shown = {int(number): set(classes.split(",")) for number, classes in rows}
    names = ObjectNames(set().union(*shown.values()))
    known = [(item, caption) for item, caption in zip(items, captions, strict=True) if _id(item) in shown]
    ours = [(names.named_in(caption.text), shown[_id(item)]) for item, caption in known]
    peoples = [(names.named_in(text), shown[_id(item)]) for item, _ in known for text in item.captions]
    for who, pairs in ("the model's", ours), ("people's", peoples):
        absent = [bool(said - there) for said, there in pairs]
        print(f"Of {who} captions, name an absent object: {share(absent)}")
        without = ["person" in said for said, there in pairs if "person" not in there]
        print(f"Of {who} captions of photos with no person, name one: {share(without)}")


def report_confidence(items: list, captions: list) -> None:
    truths = [[count_grams(coco_words(text)) for text in item.captions] for item in items]
    cider = CiderD(truths)
    scores = [
        cider.scores([count_grams(coco_words(c.text))], t)[0] for c, t in zip(captions, truths, strict=True)
    ]
    ranked = [100 * score for _, score in sorted(zip((c.confidence for c in captions), scores, strict=True))]
    quarter = len(ranked) // 4
    least, most = mean(ranked[:quarter]), mean(ranked[-quarter:])
    print(f"CIDEr-D: {mean(ranked):.1f}")
    print(f"Of the least confident quarter: {least:.1f}; of the most: {most:.1f} ({most / least:.2f}×)")
    print(f"Median confidence: {median(caption.confidence for caption in captions):.2f}")


def _id(item) -> int:
    return int(Path(item.id).stem)


def main(name: str, split: str, coco: str, objects: str, *others: str) -> None:
    model = attncli.load(name)
    items = pictures_to_score(model.folders, split, {"data": coco}).items
    captions = list(model.stream([item.image for item in items], maps=False))
    report_objects(items, captions, Path(objects))
    print(f"Stutter: {stutters(captions)}")
    report_confidence(items, captions)
    for folder in others:
        captions = model.caption(folder)
        confidence = median(caption.confidence for caption in captions)
        print(f"{Path(folder).name}: median confidence {confidence:.2f}; stutter {stutters(captions)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
