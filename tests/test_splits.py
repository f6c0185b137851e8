"""Held-out pictures stay out."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

import attncli
from attncli import UserError
from attncli.api import Source
from attncli.app.held_out import pictures_to_score
from attncli.data.corpus import Corpus, Item
from attncli.data.split_record import SplitRecord
from attncli.data.splits import assign_splits
from attncli.store.splits import load_split
from attncli.training.settings import Settings
from attncli.training.sources import read_corpus
from helpers import TINY, flags, write_photos

BRIEF = TINY | {"epochs": 1}


def split(data, seed=0, **options):
    corpus = read_corpus(Settings.of({"data": data, "options": options}))
    assign_splits(corpus, seed)
    return {item.id: item.split for item in corpus.items}, [note.text for note in corpus.notes if note.doubt]


def recorded(run, name):
    return {entry.name for entry in load_split(Path(run)).pictures if entry.split == name}


def scored(run, which=None, **data):
    return {Path(item.id).stem for item in pictures_to_score([Path(run)], which, data).items}


def save_again(folder):
    for file in folder.glob("*.png"):
        Image.open(file).resize((40, 30)).save(file)


def test_the_split_is_by_picture_seeded_and_stable(tmp_path):
    folder = write_photos(tmp_path / "data", 200)
    shutil.copy(folder / "7.png", folder / "copy.png")
    header, *rows = (folder / "captions.csv").read_text().splitlines()

    def of(rows, seed=0):
        (folder / "captions.csv").write_text("\n".join([header, *rows]))
        return split(folder, seed)[0]

    whole = of([*rows, "copy.png,a copy"])
    assert whole["copy.png"] == whole["7.png"]
    assert 10 <= [*whole.values()].count("val") <= 30 and 10 <= [*whole.values()].count("test") <= 30
    assert of(rows[:300][::-1]).items() <= whole.items()
    assert of(rows, seed=1) != of(rows)


@pytest.mark.parametrize("count", [2, 3, 4, 9, 12])
def test_little_data_gets_every_split(count):
    for seed in range(100):
        corpus = Corpus(Source(), [Item(str(i), Path(), digest=str(i)) for i in range(count)])
        assign_splits(corpus, seed)
        assert {item.split for item in corpus.items} == set(["train", "val", "test"][:count])


def test_a_picture_or_its_copy_in_two_splits_is_held_out(photos):
    shutil.copy(photos / "1.png", photos / "copy.png")
    rows = "0.png,x,train 0.png,y,test 1.png,x,train copy.png,x,test 2.png,x,val 3.png,x,train"
    (photos / "captions.csv").write_text("\n".join(["image,caption,split", *rows.split()]))
    splits, warnings = split(photos)
    assert splits == {"0.png": "test", "1.png": "test", "copy.png": "test", "2.png": "val", "3.png": "train"}
    assert "two splits" in warnings[0] and "1.png (train) and copy.png (test) are copies" in warnings[1]


def test_a_group_stays_in_one_split_and_so_does_a_group_that_shares_a_copy():
    for seed in range(20):
        items = [Item(str(i), Path(), digest=str(i), groups=(f"patient {i % 6}",)) for i in range(60)]
        items[1].digest = items[0].digest
        assign_splits(Corpus(Source(), items), seed)
        of_groups = {(item.groups[0], item.split) for item in items}
        assert len(of_groups) == 6 and {name for _, name in of_groups} == {"train", "val", "test"}
        assert items[0].split == items[1].split


def test_the_group_option(photos):
    rows = [f"{index}.png,a scan,p{index % 10}" for index in range(60)]
    (photos / "captions.csv").write_text("\n".join(["image,caption,patient", *rows]))
    splits = split(photos, **{"dataset.group": "patient"})[0]
    assert all(splits[f"{index}.png"] == splits[f"{index % 10}.png"] for index in range(60))
    assert set(splits.values()) == {"train", "val", "test"}


def test_what_cannot_be_used_is_named(photos):
    (photos / "empty.jpg").touch()
    with (photos / "captions.csv").open("a") as table:
        table.write(f"0.png,...\nempty.jpg,a cat\n0.png,{'word ' * 201}\n")
    problems = dict(read_corpus(Settings.of({"data": photos})).problems)
    assert problems.keys() == {f"captions.csv:{line}" for line in (122, 123, 124)}
    assert "is empty" in problems["captions.csv:122"] and "200 words" in problems["captions.csv:124"]


def test_mostly_unusable_data_is_refused(photos):
    for index in range(40):
        (photos / f"{index}.png").unlink()
    with pytest.raises(UserError, match="(?s)Most of the data.*--images.*captions.csv:2"):
        split(photos)


def test_saving_the_pictures_again_moves_none(photos, capsys):
    run = attncli.train(data=photos, **BRIEF)
    save_again(photos)
    assert scored(run) == recorded(run, "test") and scored(run, "val") == recorded(run, "val")
    assert scored(run, "test", data=photos.rename("moved")) == recorded(run, "test")
    assert "was trained on" not in capsys.readouterr().err


def test_pictures_that_came_later_are_in_no_split(photos, capsys):
    run = attncli.train(data=photos, **BRIEF)
    shutil.rmtree(photos)
    write_photos(photos, 90)
    assert scored(run) == recorded(run, "test")
    assert "30 images came after the run" in capsys.readouterr().err


def test_init_from_holds_out_nothing_that_an_ancestor_trained_on(photos, tmp_path):
    parent = attncli.train(data=photos, **BRIEF)
    other = write_photos(tmp_path / "other", 12, ["quite {}"], seed=1)
    between = attncli.train(data=other, init_from=parent, epochs=1)
    more = write_photos(tmp_path / "more", 120)
    save_again(more)
    child = attncli.train(data=more, init_from=between, split_seed=5, epochs=1)
    for name in "train", "val", "test":
        assert recorded(parent, name) < recorded(child, name)


def test_data_with_no_split_is_scored_whole_and_trained_pictures_are_named(attn, photos, tmp_path):
    run = attncli.train(data=photos, **BRIEF)
    new = write_photos(tmp_path / "new", 20, ["so {}"], seed=1)
    result = attn("evaluate", "--data", new / "captions.csv", "--format=json")
    assert json.loads(result.stdout)["images"] == 20 and "was trained on" not in result.stderr

    shutil.copy(photos / f"{min(recorded(run, 'train'))}.png", new / "13.png")
    warning = attn("evaluate", "--data", new).stderr.partition("Warning: ")[2]
    assert "trained on 1 of these 20 pictures" in warning and warning.splitlines()[1] == "  13.png"


def test_the_summary_shows_what_was_read(attn, photos):
    summary = attn("train", *flags(data=photos, split_seed=3, **BRIEF)).stderr
    counts = Counter(split(photos, 3)[0].values())
    assert f"({counts['train']} train, {counts['val']} val, {counts['test']} test)" in summary
    assert "val and test drawn at random by picture, with --split-seed 3" in summary
    assert "  0.png: a picture in red\n  30.png: a picture in red\n" in summary


def test_validation_remains_when_the_parent_saw_every_picture():
    corpus = Corpus(Source(), [Item(str(i), Path(), split="train", digest=str(i)) for i in range(50)])
    parent = SplitRecord.of(corpus)
    for item in corpus.items:
        item.split = None
    assign_splits(corpus, 0, parent)
    assert Counter(item.split for item in corpus.items) == {"train": 45, "val": 5}
    assert "was trained on 5 held-out pictures" in corpus.notes[-1].text
