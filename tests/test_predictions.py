"""`attn evaluate --predictions` and `--out`."""

import json
from pathlib import Path

import pytest
from pycocotools.coco import COCO

import attncli
from attncli import UserError
from helpers import write_photos

TRUE = ["a picture in red", "a picture in green", "a picture in blue"]


@pytest.fixture
def three(tmp_path):
    return write_photos(tmp_path / "three", 3)


@pytest.fixture
def annotations(three):
    """Picture 0.png has the id 1, and so on round."""
    (three / "captions.csv").unlink()
    images = [{"id": (n + 1) % 3, "file_name": f"{n}.png"} for n in range(3)]
    notes = [{"id": n, "image_id": (n + 1) % 3, "caption": caption} for n, caption in enumerate(TRUE)]
    (file := three / "captions.json").write_text(
        json.dumps({"info": {}, "images": images, "annotations": notes})
    )
    return file


def evaluate(content, data, encoding="utf-8", **options):
    Path("said").write_text(content, encoding, newline="")
    return attncli.evaluate("said", data=data, **options)


def lines(form, separator="\n"):
    return separator.join(form.replace("N", str(n)).replace("TEXT", text) for n, text in enumerate(TRUE))


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("[" + lines('{"image_id": N, "caption": "TEXT"}', ",\n") + "]", "utf-8-sig"),
        (lines('{"image": "C:\\\\photos\\\\N.png", "caption": ["TEXT"], "score": 1}', "\r\n\r\n"), "utf-16"),
        ("image,caption,score\n" + lines('three/N.png,"TEXT",0.5,,'), "utf-8"),
        ("My results\n\nPrediction;File Name\r\n" + lines("TEXT; N.png", "\r\n"), "utf-8-sig"),
        ("image_id\tcaption\n" + lines("00N.0\tTEXT"), "utf-8"),
    ],
)
def test_files_as_users_save_them(content, encoding, three):
    scores = evaluate(content, three, encoding)
    assert (scores["exact_match"], scores["images"]) == (100, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,caption\n0.png,a\n1.png,b", r"1 of the 3 pictures have no prediction.*\n  2.png"),
        ("image,caption\n0.png,a\n0,b", "said:2 and said:3 are both for 0.png"),
        ("image,caption\n7.png,a", "does not have:\n  said:2: '7.png'"),
        ("0.png,a", "no header"),
        ("image,caption,prediction\n0.png,a,b", "both 'caption' and 'prediction'"),
        (
            '{"image": "0.png", "caption": "a"}\n{"image": "1.png", "caption": null}',
            "said:2: the caption must",
        ),
        ('{"image": "0.png", "caption": "a"}\n{"image":', "said:2 is not valid JSON"),
        ('[{"caption": "a"}]', r"said\[0\] needs an image_id"),
        ("[]", "no captions"),
    ],
)
def test_wrong_files(content, message, three):
    with pytest.raises(UserError, match=message):
        evaluate(content, three)


def test_namesakes_are_told_apart_by_their_folders(tmp_path):
    for seed, folder in enumerate("ab"):
        (write_photos(tmp_path / "data" / folder, 1, seed=seed) / "captions.csv").unlink()
    Path("data/captions.csv").write_text("image,caption\na/0.png,a cat\nb/0.png,a dog\n")
    assert evaluate("image,caption\nb/0.png,a dog\nold/a/0.png,a cat", "data")["exact_match"] == 100
    with pytest.raises(UserError, match="could be a/0.png or b/0.png"):
        evaluate("image,caption\n0.png,a dog", "data")


def test_the_annotations_ids_are_read_and_written(annotations):
    by_id = [{"image_id": (n + 1) % 3, "caption": caption} for n, caption in enumerate(TRUE)]
    assert evaluate(json.dumps(by_id), annotations)["exact_match"] == 100
    evaluate("image,caption\n" + lines("N.png,TEXT"), annotations, out="results.json")
    results = COCO(annotations).loadRes("results.json")
    assert [results.imgToAnns[each["image_id"]][0]["caption"] for each in by_id] == TRUE


@pytest.mark.parametrize("out", ["said.json", "said.jsonl", "said.csv"])
def test_a_models_captions_score_the_same_from_its_file(attn, run, out):
    data = attncli.Run(run).config["data"]
    direct = attn("evaluate", "--model", run, "--out", out)
    assert attn("evaluate", "--predictions", out, "--data", data, "--split=test").stdout == direct.stdout


def test_each_picture_has_its_scores_and_other_splits_are_passed_over(attn, run):
    attn("evaluate", "--model", run, "--split=all", "--out=all.json", "--metrics=rouge_l,cider")
    data, records = attncli.Run(run).config["data"], json.loads(Path("all.json").read_text())
    assert list(records[0]) == ["image_id", "image", "caption", "rouge_l", "cider"]
    mean = sum(record["cider"] for record in records) / 60
    assert mean == pytest.approx(attncli.evaluate("all.json", data=data)["cider"])
    assert (
        "for other splits" in attn("evaluate", "--predictions=all.json", "--data", data, "--split=val").stderr
    )


def test_a_file_is_replaced_only_when_asked(attn, run):
    (mine := Path("mine.csv")).write_text("mine")
    assert "--overwrite" in attn("evaluate", "--model", run, "--out", mine, status=1).stderr
    assert mine.read_text() == "mine"
    attn("evaluate", "--model", run, "--out", mine, "--overwrite")
    assert mine.read_text().startswith('"image_id","image","caption","bleu1"')


def test_options_that_do_not_fit(attn, three):
    Path("said.csv").write_text("image,caption\n" + lines("N.png,TEXT"))
    assert "Add --data" in attn("evaluate", "--predictions=said.csv", status=1).stderr
    for option, message in ("--model=starter", "Drop --model"), ("--out=x.txt", "must end in"):
        assert message in attn("evaluate", "--predictions=said.csv", "--data", three, option, status=1).stderr
