import csv
import gzip
import io
import json
import struct
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from attncli import UserError, registry
from attncli.api import Example, Source
from attncli.data.corpus import load_corpus
from attncli.data.formats import choose_dataset
from attncli.testing import check_plugin
from attncli.text.lower_case import LowerCase
from helpers import ROOT

tokenize = LowerCase().split
ROWS = [
    ("a.jpg", "A dog, wet and happy, runs"),
    ("a.jpg", "Un café très chaud"),
    ("b é.jpg", 'He says "hi"; she waves'),
]
CLEAN = 'image,caption\na.jpg,"A dog, wet and happy, runs"\na.jpg,Un café très chaud\n'
CLEAN += 'b é.jpg,"He says ""hi""; she waves"\n'
EXPECTED = {"a.jpg": [tokenize(ROWS[0][1]), tokenize(ROWS[1][1])], "b é.jpg": [tokenize(ROWS[2][1])]}


def lines(form):
    return "".join(form.format(name, caption, i) + "\n" for i, (name, caption) in enumerate(ROWS))


def pictures(folder, names=("a.jpg", "b é.jpg")):
    for shade, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), 40 * shade).save(folder / name, "PNG")
    return folder


def load(path, images=None, **options):
    return load_corpus(registry.choose("dataset", choose_dataset(None, path), options), Source(path, images))


def captions(corpus):
    return {item.image.name: [*map(tokenize, item.captions)] for item in corpus.items}


COCO = {
    "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b é.jpg"}],
    "annotations": [{"image_id": 1 + i // 2, "caption": f" {c}\n"} for i, (_, c) in enumerate(ROWS)],
}
KARPATHY = {
    "images": [
        {
            "filename": "a.jpg",
            "filepath": "Images",
            "split": "restval",
            "sentences": [{"raw": c} for _, c in ROWS[:2]],
        },
        {"filename": "b é.jpg", "split": "val", "sentences": [{"tokens": tokenize(ROWS[2][1])}]},
    ]
}
FILES = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "excel.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode.txt": ("image\tcaption\n" + lines("{}\t{}")).encode("utf-16"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "sep=;\nImage;Caption\n" + lines("{};{}"),
    "blank.csv": CLEAN.replace("\n", "\n\n,\n"),
    "title.csv": "My pictures,\n\n" + CLEAN,
    "title-only.csv": "My pictures\n" + lines("{},{}"),
    "upper.csv": CLEAN.replace("image,caption", " File Name , CAPTION"),
    "foreign.csv": CLEAN.replace("image,caption", "Bild,Beschreibung"),
    "unquoted.txt": "image,caption\n" + lines("{},{}"),
    "headerless.txt": lines("{},{}"),
    "trailing.csv": CLEAN.replace("\n", ",,\n"),
    "swapped.csv": "caption,image\n" + lines("{1},{0}"),
    "indexed.csv": ",image,caption,rating\n" + lines("{2},{0},{1},5"),
    "joined.csv": CLEAN.replace("b é", "image,caption\nb é"),
    "windows.csv": "image,caption\n" + lines("C:\\Users\\me\\Images\\{},{}"),
    "unix.csv": "image,caption\n"
    + lines("/home/me/data/{},{}").replace("a.jpg", "A.JPG").replace("é.", "e\u0301."),
    "stems.csv": CLEAN.replace(".jpg", ""),
    "stray-quote.csv": "image,caption\n" + lines("{},{}").replace(",A dog", ',"A dog'),
    "two-lines.csv": CLEAN.replace("wet and", "wet\nand"),
    "results.csv": "image_name| comment_number| comment\n" + lines("{0}| {2}| {1}").replace("2| ", "2   "),
    "photos.token.txt": lines("{0}#{2}\t{1}"),
    "chinese-style.txt": lines("{0}#zhc#{2} {1}"),
    "metadata.csv": CLEAN.replace("image,caption", "file_name,text"),
    "metadata.jsonl": "".join(json.dumps({"file_name": n, "text": c, "id": 1}) + "\n" for n, c in ROWS),
    "Metadata.jsonl": "".join(json.dumps({"image": n, "captions": [c]}) + "\r" for n, c in ROWS),
    "coco.json": json.dumps(COCO, ensure_ascii=False).encode("utf-8-sig"),
    "karpathy.json": json.dumps(KARPATHY),
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them(name, tmp_path):
    pictures(tmp_path / "Images")
    (tmp_path / name).write_bytes(FILES[name] if isinstance(FILES[name], bytes) else FILES[name].encode())
    for path in tmp_path, tmp_path / name:
        corpus = load(path)
        assert (captions(corpus), corpus.problems) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("caption", "encoding"),
    [("un niño con una piñata", "cp1252"), ("a dog’s café", "cp1252"), ("Собака бежит по траве", "cp1251"),
     ("一只狗在草地上奔跑", "gbk"), ("كلب يركض على العشب", "cp1256"), ("pies biegnie po łące", "cp1250")],
)  # fmt: skip
def test_excels_encodings(caption, encoding, tmp_path):
    (pictures(tmp_path) / "c.csv").write_bytes(f"image,caption\na.jpg,{caption}\n".encode(encoding))
    assert captions(load(tmp_path)) == {"a.jpg": [tokenize(caption)]}


@settings(
    derandomize=True, max_examples=150, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    texts=st.lists(st.text("ab é狗,;|\t\"'\n", max_size=12).map("dog {}".format), min_size=1, max_size=6),
    separator=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    header=st.booleans(),
)
def test_any_written_table_reads_back(texts, separator, quoting, ending, encoding, header):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows([("image", "caption")] * header + [("a.jpg", caption) for caption in texts])
    with tempfile.TemporaryDirectory() as folder:
        (file := pictures(Path(folder)) / "captions.csv").write_bytes(text.getvalue().encode(encoding))
        assert captions(load(file)) == {"a.jpg": [tokenize(caption) for caption in texts]}


def test_a_text_beside_each_picture(tmp_path):
    pictures(tmp_path, ["a.jpg", "b é.jpg", "alone.png"])
    (tmp_path / "a.txt").write_text(f"{ROWS[0][1]}\n\n{ROWS[1][1]}\n", "utf-8-sig")
    (tmp_path / "b é.jpg.txt").write_text(ROWS[2][1])
    corpus = load(tmp_path)
    assert captions(corpus) == EXPECTED and [p.origin for p in corpus.problems] == ["alone.png"]


def test_given_splits_are_kept(tmp_path):
    for split in "train", "validation", "test":
        pictures(tmp_path / split, ["a.jpg"])
        (tmp_path / split / "metadata.csv").write_text(f"file_name,text\na.jpg,{split}\n")
    assert {i.split: i.captions for i in load(tmp_path).items} == {
        "train": ["train"], "val": ["validation"], "test": ["test"],
    }  # fmt: skip


def test_flickr8k_layout(tmp_path):
    pictures(tmp_path / "Flicker8k_Dataset", ["a.jpg", "b.jpg", "c.jpg", "d.jpg"])
    (text := tmp_path / "Flickr8k_text").mkdir()
    for name in "Flickr8k.token.txt", "Flickr8k.lemma.token.txt":
        (text / name).write_text(
            "".join(f"{n}#0\tA dog .\n" for n in ["a.jpg", "b.jpg", "c.jpg", "d.jpg", "a.jpg.1"])
        )
    for split, name in ("train", "a"), ("dev", "b"), ("test", "c"):
        (text / f"Flickr_8k.{split}Images.txt").write_text(f"{name}.jpg\n")
    for path in tmp_path, text, text / "Flickr8k.token.txt":
        corpus = load(path)
        assert [(i.id, i.split) for i in corpus.items] == [
            ("a.jpg", "train"),
            ("b.jpg", "val"),
            ("c.jpg", "test"),
        ]
        assert [p.origin for p in corpus.problems] == ["Flickr8k.token.txt:5", "Flickr8k.token.txt:4"]


def test_several_caption_columns_need_a_choice(tmp_path):
    (pictures(tmp_path) / "c.csv").write_text("image,caption_en,caption_fr\na.jpg,a dog,un chien\n")
    with pytest.raises(UserError, match="-o dataset.caption='caption_en'"):
        load(tmp_path)
    assert captions(load(tmp_path, caption="caption_fr")) == {"a.jpg": [["un", "chien"]]}
    assert len(load(tmp_path, caption="2,3").items[0].captions) == 2


def test_every_unusable_row_is_named(tmp_path):
    (pictures(tmp_path / "elsewhere", ["a.jpg", "b é.jpg", "x/twin.jpg", "y/twin.jpg"]) / "empty.jpg").touch()
    rest = "a.jpg,fine\n" * 4 + "gone.jpg,a cat\na.jpg,...\nempty.jpg,a cat\ntwin.jpg,a cat\n"
    (file := tmp_path / "c.csv").write_text(CLEAN + rest, "utf-8")
    problems = dict(load(file, tmp_path / "elsewhere").problems)
    assert (
        sorted(problems) == ["c.csv:10", "c.csv:11", "c.csv:12", "c.csv:9"]
        and "could be" in problems["c.csv:12"]
    )


def test_shapes_are_where_they_are_said_to_be():
    check_plugin("shapes", train=5, val=1, test=1)
    for example in (
        registry.choose("dataset", "shapes", {"train": 30, "val": 0, "test": 0}).build().read(Source())
    ):
        assert len(example.captions) == 3
        for word, (left, top, right, bottom) in example.regions:
            pixel = example.image().getpixel((112 * (left + right), 112 * (top + bottom)))
            assert len(set(pixel)) > 1 and word in example.captions[0]


def test_mnist_reads_left_to_right(tmp_path):
    labels = np.arange(24, dtype=np.uint8) % 10
    images = np.broadcast_to((labels * 20 + 20)[:, None, None], (24, 28, 28))
    for part in "train", "t10k":
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(
            gzip.compress(struct.pack(">4I", 0x803, 24, 28, 28) + images.tobytes())
        )
        (tmp_path / f"{part}-labels.idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 24) + labels.tobytes())
    corpus = load(tmp_path, digits=3)
    assert [len(corpus.split(name)) for name in ("train", "val", "test")] == [22, 2, 24]
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    for item in corpus.items:
        shades = dict.fromkeys(np.asarray(item.image()).max(0).tolist())
        assert [names[shade // 20 - 1] for shade in shades if shade] == list(
            dict.fromkeys(item.captions[0].split())
        )
    assert load(tmp_path, digits=3, clutter=8).fingerprint()["pictures"] != corpus.fingerprint()["pictures"]


REAL = ROOT.parent / "shared/data"


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the real samples")
@pytest.mark.parametrize(
    ("sample", "images", "rows"),
    [("kaggle", 8091, 40455), ("headerless", 100, 500), ("chinese", 8091, 40455), ("coco", 80, 400),
     ("flickr30k", 3, 11), ("imagefolder_csv", 199, 199)],
)  # fmt: skip
def test_real_samples(sample, images, rows, tmp_path):
    path, folder = REAL / "formats" / sample, None if sample == "coco" else REAL / "flickr8k"
    if sample in ("flickr30k", "imagefolder_csv"):  # these come without their pictures
        folder = tmp_path
        for line in next(path.iterdir()).read_text().splitlines()[1:]:
            pictures(folder, [line.replace("|", ",").partition(",")[0]])
    records = list(registry.choose("dataset", choose_dataset(None, path)).build().read(Source(path, folder)))
    assert all(isinstance(record, Example) for record in records)
    assert (len({r.image for r in records}), sum(len(r.captions) for r in records)) == (images, rows)
