"""The formats that have a layout of their own."""

import gzip
import struct
from collections import Counter

import numpy as np
import pytest

from attncli import UserError, registry
from attncli.api import Source
from attncli.testing import check_plugin
from helpers import ROOT
from reading import read, write


def test_a_text_beside_each_picture(tmp_path):
    texts = {
        "a.txt": "A dog, wet\n\nUn café\n".encode("utf-8-sig"),
        "b.jpg.txt": "A cat",
        "e\u0301.caption": "A cow",
    }
    data = read(write(tmp_path, texts | {"c.txt": "nan"}, ["a.jpg", "b.jpg", "c.jpg", "é.jpg", "alone.png"]))
    assert data.captions == {"a.jpg": ["A dog, wet", "Un café"], "b.jpg": ["A cat"], "é.jpg": ["A cow"]}
    assert data.origins == ["alone.png", "c.txt"]


def test_a_text_is_read_by_lines_or_whole(tmp_path):
    write(tmp_path, {"a.txt": "Subject:\nA dog.\n\nIt runs.\n", "b.txt": "A cat"})
    assert "Each line" in read(tmp_path).doubts[0] and "-o dataset.whole=true" in read(tmp_path).doubts[0]
    whole = read(tmp_path, whole=True)
    assert whole.captions["a.jpg"] == ["Subject:\nA dog.\n\nIt runs."]
    assert "whole" in whole.summary and not whole.doubts


def test_one_text_for_two_pictures_goes_to_neither(tmp_path):
    data = read(write(tmp_path, {"a.txt": "A dog", "b.txt": "A cat"}, ["a.jpg", "a.png", "b.jpg"]))
    assert (data.captions, data.origins) == ({"b.jpg": ["A cat"]}, ["a.jpg", "a.png"])


def test_two_kinds_of_text_need_a_choice(tmp_path):
    write(tmp_path, {"a.txt": "dog, outdoors", "a.caption": "A dog"}, ["a.jpg"])
    with pytest.raises(UserError, match="-o dataset.ending=caption"):
        read(tmp_path)
    assert read(tmp_path, ending="caption").captions == {"a.jpg": ["A dog"]}


def test_flickr8k_layout(tmp_path):
    names = ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
    tokens = "".join(f"{name}#0\tA dog .\n" for name in [*names, "a.jpg.1"])
    files = {
        "Flickr8k.token.txt": tokens,
        "Flickr8k.lemma.token.txt": tokens,
        "Flickr_8k.trainImages.txt": "a.jpg\n" * 5000,
        "Flickr_8k.devImages.txt": "b.jpg\n",
        "Flickr_8k.testImages.txt": "c.jpg\n",
        "ExpertAnnotations.txt": "a.jpg\tb.jpg#2\t1\t1\t2\n",
        "readme.txt": "See a.jpg, which shows a dog\n",
    }
    write(tmp_path / "Flicker8k_Dataset", pictures=names)
    text = write(tmp_path / "Flickr8k_text", files, [])
    for path in tmp_path, text, text / "Flickr8k.token.txt":
        data = read(path)
        assert data.splits == {"a.jpg": "train", "b.jpg": "val", "c.jpg": "test"}
        assert data.origins == ["Flickr8k.token.txt:5", "Flickr8k.token.txt:4"]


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
    examples = read(tmp_path, digits=3).examples
    assert Counter(example.split for example in examples) == {"train": 22, "val": 2, "test": 24}
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    for item in examples:
        shades = dict.fromkeys(np.asarray(item.image()).max(0).tolist())
        assert [names[shade // 20 - 1] for shade in shades if shade] == list(
            dict.fromkeys(item.captions[0].split())
        )
    assert read(tmp_path, digits=3, clutter=8).examples[0].image() != examples[0].image()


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
            write(folder, pictures=[line.replace("|", ",").partition(",")[0]])
    data = read(path, folder)
    assert not data.problems
    assert (len({e.image for e in data.examples}), sum(len(e.captions) for e in data.examples)) == (
        images,
        rows,
    )
