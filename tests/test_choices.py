"""Which file, column, picture and split: a guess only where one reading is plausible."""

import json
import os

import pytest

from attncli import UserError
from reading import read, write

CAPTIONS = "image,caption\na.jpg,A dog runs\nb.jpg,A cat sits\n"
EXPECTED = {"a.jpg": ["A dog runs"], "b.jpg": ["A cat sits"]}
SIDECARS = {"a.txt": "A dog runs", "b.txt": "A cat sits"}
OTHER = "image,caption,score\na.jpg,red red a,-2.8\n"
PHOTOGRAPHERS = "file_name,photographer\na.jpg,Ann Marie Smith\n"
COCO = json.dumps(
    {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"image_id": 1, "caption": "A dog"}]}
)


@pytest.mark.parametrize(
    "files",
    [
        {"predictions.csv": OTHER, "a.txt": "A dog"},
        {"captions.csv": CAPTIONS, "metadata.csv": OTHER},
        {"captions.csv": CAPTIONS, "coco.json": COCO},
        {"captions.csv": CAPTIONS, "more.jsonl": '{"image": "a.jpg", "caption": "A dog"}'},
        {"predictions.csv": OTHER, "labels/captions.csv": CAPTIONS},
        {"metadata.csv": CAPTIONS, "metadata.jsonl": '{"image": "a.jpg", "caption": "A dog"}'},
    ],
    ids=" ".join,
)
def test_two_sources_of_captions_are_both_named(files, tmp_path):
    with pytest.raises(UserError, match="more than one") as error:
        read(write(tmp_path, files))
    assert all(name in str(error.value) for name in files)


def test_naming_the_source_settles_it(tmp_path):
    write(tmp_path, SIDECARS | {"predictions.csv": OTHER})
    assert read(tmp_path, dataset="sidecar").captions == EXPECTED
    assert read(tmp_path / "predictions.csv").captions == {"a.jpg": ["red red a"]}


@pytest.mark.parametrize(
    "files",
    [
        {"captions.csv": CAPTIONS, "metadata.csv": PHOTOGRAPHERS},
        {"metadata.csv": PHOTOGRAPHERS} | SIDECARS,
        {"captions.csv": CAPTIONS, "sizes.csv": "image,width,height\na.jpg,4,4\n"},
        {"captions.csv": CAPTIONS, "a.txt": "0 0.5 0.5 0.1 0.1", "train.txt": "a.jpg\nb.jpg\n"},
        {"captions.csv": CAPTIONS, "info.json": '{"name": "Pets", "description": "Our pets at home"}'},
        {"captions.csv": CAPTIONS, "classes.csv": "id,name\n1,dog\n", "broken.json": "{"},
        {"captions.csv": CAPTIONS, "run/problems.txt": "a.jpg: The picture has no .txt file.\n"},
    ],
    ids=" ".join,
)
def test_files_with_no_captions_are_no_second_source(files, tmp_path):
    assert read(write(tmp_path, files)).captions == EXPECTED


def test_karpathys_file_stands_for_the_one_it_was_made_from(tmp_path):
    karpathy = json.dumps(
        {"images": [{"filename": "a.jpg", "split": "test", "sentences": [{"raw": "A dog"}]}]}
    )
    assert read(write(tmp_path, {"dataset_coco.json": karpathy, "coco.json": COCO})).splits == {
        "a.jpg": "test"
    }


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("image,caption_text,comments", "a.jpg,A dog runs,checked by Bob"),
        ("image,caption_id,caption,caption_source", "a.jpg,c7,A dog runs,written by Bob"),
        ("image,caption,ocr_text", "a.jpg,A dog runs,no dogs allowed here"),
        ("image,caption,description", "a.jpg,A dog runs,"),
        ("image,label,photographer", "a.jpg,A dog runs,Ann Marie Smith"),
        ("Nr,Bild,Beschreibung,Breite", "1,a.jpg,A dog runs,640"),
        ("url,image,comment,rating", "http://x/y.jpg,a.jpg,A dog runs,5"),
        ("id,file_name,path,text", "7,a.jpg,old/a.jpg,A dog runs"),
    ],
)
def test_the_one_plausible_column_is_taken(header, row, tmp_path):
    assert read(write(tmp_path, {"c.csv": f"{header}\n{row}\n"})).captions == {"a.jpg": ["A dog runs"]}


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("image,label,annotator", "a.jpg,42,Ann", "label, annotator.*-o dataset.caption"),
        ("image,label,comments", "a.jpg,42,checked by Bob", "label, comments.*-o dataset.caption"),
        ("image,Beschreibung,comments", "a.jpg,Ein Hund läuft,checked by Bob", "Beschreibung, comments"),
        ("image,blip_caption,text", "a.jpg,A dog,The dog", "blip_caption, text"),
        ("image,label,Fotograf", "a.jpg,42,Ann Marie Smith", "label, Fotograf"),
        ("image,caption,caption", "a.jpg,A dog,Wet", "-o dataset.caption='2,3'"),
        ("image,photographer", "a.jpg,Ann Smith", "no column of captions.*photographer"),
        ("image,width", "a.jpg,640", "no column of captions.*width"),
        ("Nr,Beschreibung", "1,Ein Hund", "Nr, Beschreibung.*-o dataset.image"),
        ("before,after,caption", "a.jpg,b.jpg,A dog", "before, after.*-o dataset.image"),
        ("image,caption,first,second", "a.jpg,A dog,train,test", "first, second.*-o dataset.split"),
    ],
)
def test_doubtful_columns_need_a_choice(header, row, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path, {"captions.csv": f"{header}\n{row}\n"}))


def test_columns_are_chosen_by_name_or_number(tmp_path):
    write(tmp_path, {"c.csv": "image,caption_en,caption_fr\na.jpg,a dog,un chien\n"})
    with pytest.raises(UserError, match="-o dataset.caption='caption_en'"):
        read(tmp_path)
    french = read(tmp_path, caption="caption_fr")
    assert french.captions == {"a.jpg": ["un chien"]}
    assert "pictures in 'image', captions in 'caption_fr'" in french.summary
    assert read(tmp_path, caption="2,3").captions == {"a.jpg": ["a dog", "un chien"]}


@pytest.mark.parametrize(
    "files",
    [
        {"c.csv": "image,label,patient\na.jpg,A dog,7\nb.jpg,A cat,\n"},
        {"metadata.jsonl": '{"image": "a.jpg", "text": "x", "patient": 7}\n{"image": "b.jpg", "text": "y"}'},
    ],
    ids=" ".join,
)
def test_a_column_gives_the_group(files, tmp_path):
    assert [example.group for example in read(write(tmp_path, files), group="patient").examples] == [
        "7",
        None,
    ]
    with pytest.raises(UserError, match="no column 'video'"):
        read(tmp_path, group="video")


@pytest.mark.parametrize("header", ["id,caption\n", "image_id,caption\n", ""])
@pytest.mark.parametrize("name", ["9.jpg", "000009.png", "COCO_val2014_000000000009.jpg"])
def test_a_number_finds_its_picture(header, name, tmp_path):
    write(tmp_path, {"captions.csv": header + "9,A dog runs\n"}, [name, "19.jpg", "90.jpg"])
    assert read(tmp_path).captions == {name: ["A dog runs"]}


def test_every_unusable_row_is_named(tmp_path):
    write(tmp_path / "elsewhere", pictures=["a.jpg", "b.jpg", "x/twin.jpg", "y/twin.jpg", "1.jpg", "01.png"])
    write(tmp_path, {"c.csv": CAPTIONS + "gone.jpg,a cat\n,a cat\ntwin.jpg,a cat\n001,a cat\n"}, [])
    data = read(tmp_path / "c.csv", tmp_path / "elsewhere")
    assert data.captions == EXPECTED and data.origins == ["c.csv:4", "c.csv:5", "c.csv:6", "c.csv:7"]
    assert all("could be" in problem.reason for problem in data.problems[2:])


@pytest.mark.parametrize("root", ["", "C:\\old\\"])
@pytest.mark.parametrize("missing", ["cats/1.jpg", "cats/2.jpg"])
def test_a_namesake_in_another_folder_is_another_picture(root, missing, tmp_path):
    rows = f"image,caption\n{root}dogs/1.jpg,a dog\n{root}{missing},a cat\n"
    data = read(write(tmp_path, {"c.csv": rows}, ["dogs/1.jpg", "dogs/2.jpg"]))
    assert (data.captions, data.origins) == ({"1.jpg": ["a dog"]}, ["c.csv:3"])


@pytest.mark.parametrize(
    "rows",
    [
        "folder,image,caption\ntrain,1.jpg,a dog\ntest,1.jpg,a cat\n",
        "file_name,path,caption\n1.jpg,train/1.jpg,a dog\n1.jpg,test/1.jpg,a cat\n",
        "image,caption,split\n1.jpg,a dog,train\n1.jpg,a cat,test\n",
    ],
)
def test_another_column_tells_namesakes_apart(rows, tmp_path):
    data = read(write(tmp_path, {"c.csv": rows}, ["train/1.jpg", "test/2.jpg"]))
    assert (data.captions, data.origins) == ({"1.jpg": ["a dog"]}, ["c.csv:3"])
    both = read(write(tmp_path, pictures=["test/1.jpg"])).examples
    assert [(e.image.parent.name, e.captions) for e in both] == [("train", ["a dog"]), ("test", ["a cat"])]


def test_captions_in_several_languages_of_json_need_a_choice(tmp_path):
    write(
        tmp_path, {"c.json": json.dumps([{"image": "a.jpg", "caption": {"en": "A dog", "fr": "Un chien"}}])}
    )
    with pytest.raises(UserError, match="caption.en, caption.fr"):
        read(tmp_path)
    assert read(tmp_path, caption="caption.fr").captions == {"a.jpg": ["Un chien"]}


@pytest.mark.parametrize(
    ("files", "source"),
    [
        ({"c.csv": "image,caption\ntrain/a.jpg,x\neval/b.jpg,y\ntest/c.jpg,z\n"}, "folders"),
        ({"metadata.csv": "file_name,text\na.jpg,x\nb.jpg,y\nc.jpg,z\n"}, "folders"),
        ({"c.txt": "a.jpg#0 x\nb.jpg#0 y\nc.jpg#0 z\n"}, "folders"),
        ({"train/a.txt": "x", "eval/b.txt": "y", "test/c.txt": "z"}, "folders"),
        ({"train/metadata.csv": "a.jpg,x", "eval/metadata.csv": "b.jpg,y", "test/metadata.csv": "c.jpg,z"},
         "folders"),
        ({"train.csv": "a.jpg,x\n", "dev.csv": "b.jpg,y\n", "test.csv": "c.jpg,z\n"}, "files"),
        ({"c.csv": "image,caption,set\na.jpg,x,Train\nb.jpg,y,eval\nc.jpg,z,test\n"}, "column 'set'"),
        ({"c.json": '{"train": {"a.jpg": "x"}, "val": {"b.jpg": "y"}, "test": {"c.jpg": "z"}}'}, "sheets"),
    ],
)  # fmt: skip
def test_given_splits_are_kept_and_their_source_is_told(files, source, tmp_path):
    data = read(write(tmp_path / "train", files, ["train/a.jpg", "eval/b.jpg", "test/c.jpg"]))
    assert {e.image.name: e.split for e in data.examples} == {
        "a.jpg": "train",
        "b.jpg": "val",
        "c.jpg": "test",
    }
    assert data.summary.count("Split:") == 1 and f"Split: from the {source}" in data.summary


def test_a_column_overrules_the_folders_and_one_folder_is_no_split(tmp_path):
    rows = "image,caption,split\ntrain/a.jpg,x,test\ntest/b.jpg,y,train\n"
    write(tmp_path, {"c.csv": rows, "train.csv": "train/a.jpg,x\n"}, ["train/a.jpg", "test/b.jpg"])
    assert read(tmp_path / "c.csv").splits == {"train/a.jpg": "test", "test/b.jpg": "train"}
    assert read(tmp_path / "train.csv").splits == {"train/a.jpg": None}


def test_each_splits_table_goes_with_its_folder(tmp_path):
    files = {"train.csv": "1.jpg,a dog\n2.jpg,a cow\n", "test.csv": "1.jpg,a cat\n2.jpg,a hen\n"}
    data = read(write(tmp_path, files, ["train/1.jpg", "train/2.jpg", "test/1.jpg"]))
    found = {e.image.relative_to(tmp_path).as_posix(): e.captions for e in data.examples}
    assert found == {"train/1.jpg": ["a dog"], "train/2.jpg": ["a cow"], "test/1.jpg": ["a cat"]}
    assert data.origins == ["test.csv:2"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("files", [{"c.csv": CAPTIONS}, SIDECARS], ids=" ".join)
def test_pipes_are_passed_over_or_refused(files, tmp_path):
    write(tmp_path, files)
    for name in ["x.jpg", "x.txt", "x.csv", "x.json", "x.zip", "x.tar", "x.parquet", "metadata.jsonl"]:
        os.mkfifo(tmp_path / name)
    assert read(tmp_path).captions == EXPECTED
    with pytest.raises(UserError, match="a pipe or a device"):
        read(tmp_path / "x.csv")
