"""Precomputed features: a varying number of regions, with boxes."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import attncli
from attn_plugins.encoders.regions import Regions
from attncli.api import Dataset, Example
from attncli.data.pictures import BadPicture
from attncli.data.precomputed import load_features

THINGS = ["cat", "dog", "cow"]
SETTINGS = {
    "encoder": "regions", "width": 32, "lr": 0.01, "precision": "full", "feature_dropout": 0,
    "options": {"encoder.channels": 8, "encoder.most": 6},
}  # fmt: skip


def scene(number):
    """The first of 2 to 6 regions, each in a strip of its own, is marked, and the caption names it."""
    dice = np.random.default_rng(number)
    count = dice.integers(2, 7)
    things, strips = dice.integers(3, size=count), dice.permutation(6)[:count]
    features = np.eye(8)[things] + dice.normal(0, 0.05, (count, 8))
    features[0, 7] += 1
    boxes = np.array([[100 * strip, 100, 100 * strip + 100, 300] for strip in strips])
    return {"x": features, "bbox": boxes, "image_w": 600, "image_h": 400}, f"a {THINGS[things[0]]}"


def write_scenes(folder, count, pictures):
    folder.mkdir()
    rows = ["image,caption"]
    for number in range(count):
        arrays, caption = scene(number)
        np.savez(folder / f"{number}.npz", **arrays)
        if pictures:
            Image.new("RGB", (60, 40), (number % 256, number // 256, 0)).save(folder / f"{number}.png")
        rows.append(f"{number}.{'png' if pictures else 'npz'},{caption}")
    (folder / "captions.csv").write_text("\n".join(rows))
    return folder


def test_learns_from_regions_and_draws_their_boxes(attn):
    data = write_scenes(Path("data"), 400, pictures=True)
    run = attncli.train(data=data, epochs=12, scst_epochs=1, **SETTINGS)
    model = attncli.load(run)
    assert model.evaluate("test")["exact_match"] > 90

    together = model.caption([data / f"{number}.png" for number in range(20)])
    hits = np.zeros(2)
    for number, caption in enumerate(together):
        arrays = scene(number)[0]
        backwards = arrays | {"x": arrays["x"][::-1], "bbox": arrays["bbox"][::-1]}
        for alone in data / f"{number}.npz", backwards:
            assert model.caption(alone).score == pytest.approx(caption.score, abs=1e-5)
        for index, maps in enumerate([caption.maps(), caption.maps(raw=True)]):
            rows, columns = np.nonzero(maps[1] > 0.7 * maps[1].max())
            drawn = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / len(maps[1])
            hits[index] += np.allclose(drawn * [600, 400, 600, 400], arrays["bbox"][0], atol=6)
    assert hits.min() >= 12

    attn("visualize", data / "0.npz", "--model", run.path, "--out", "boxes.png")
    assert together[0].scene().photo.size == (60, 40)
    assert "not pixels" in attn("export", "--model", run.path, "--out", "a.onnx", status=1).stderr
    (data / "0.npz").unlink()
    assert "no 0.npz" in attn("caption", data / "0.png", "--model", run.path, status=1).stderr


@pytest.mark.parametrize(("attention", "decoder"), [("coverage", "transformer"), ("local", "topdown")])
def test_needs_no_pictures(attention, decoder, attn):
    data = write_scenes(Path("data"), 40, pictures=False)
    run = attncli.train(data=data, epochs=2, attention=attention, decoder=decoder, **SETTINGS)
    assert json.loads(attn("evaluate", "--model", run.path, "--format=json").stdout)["images"] > 1
    assert attncli.load(run).explain(data / "0.npz", "a cat").maps().shape == (2, 112, 112)
    attn("plugins", "--check", "regions", "-oencoder.channels=8", "--data", data / "0.npz")
    assert "such as 'regions'" in attn("train", "--data", data, "--encoder=cnn", status=1).stderr


def test_a_dataset_may_give_arrays():
    class InMemory(Dataset):
        def read(self, source):
            return (Example(str(n), lambda n=n: scene(n)[0], [scene(n)[1]]) for n in range(40))

    class Pixels(Dataset):
        def read(self, source):
            return (Example(str(n), lambda n=n: np.full((9, 9, 3), n, np.uint8), ["a b"]) for n in range(40))

    assert attncli.train(dataset=InMemory, epochs=1, **SETTINGS).finished
    assert attncli.train(dataset=Pixels, epochs=1, encoder="cnn", width=16).finished


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.ones((1, 5))}, "encoder.channels"),
        ({"x": np.ones((7, 8)), "bbox": np.ones((7, 4))}, "encoder.most"),
        ({"x": np.ones((2, 8))}, "1 boxes"),
        ({"x": np.full((1, 8), np.nan)}, "not finite"),
        ({"bbox": [[5, 5, 2, 2]]}, "left, top, right, bottom"),
        ({"image_w": 2}, "reach beyond"),
        ({"x": np.array([{}])}, "Object arrays"),
    ],
)
def test_a_wrong_file_is_named(change, message):
    np.savez("a.npz", **{"x": np.ones((1, 8)), "bbox": [[0, 0, 5, 5]], "image_w": 9, "image_h": 9} | change)
    with pytest.raises(BadPicture, match=f"a.npz.*{message}"):
        load_features(Path("a.npz"), None, Regions(channels=8, most=6).read)
