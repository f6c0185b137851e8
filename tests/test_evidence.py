"""Maps that depend on the word, and pointing on Flickr30k Entities."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import attncli
from attncli.api import Attended, Attention
from attncli.data.entities import boxed_sentence
from attncli.model.evidence import find_evidence
from attncli.model.views import FINER, VIEWS, merged, views_of
from attncli.scoring.pointing import peak
from helpers import COLOURS, CPU, PAIRS, Frozen, captioner, frozen_settings

ANNOTATION = """<annotation><size><width>200</width><height>100</height></size>
<object><name>1</name><name>4</name><bndbox><xmin>0</xmin><ymin>0</ymin><xmax>80</xmax><ymax>100</ymax></bndbox></object>
<object><name>2</name><bndbox><xmin>120</xmin><ymin>0</ymin><xmax>200</xmax><ymax>50</ymax></bndbox></object>
<object><name>2</name><bndbox><xmin>120</xmin><ymin>50</ymin><xmax>200</xmax><ymax>100</ymax></bndbox></object>
<object><name>3</name><nobndbox>1</nobndbox></object></annotation>"""


class TopFive(Attention):
    """It cannot read a picture of one cell."""

    def forward(self, query, memory):
        scores = query @ memory.mT
        weights = scores.masked_fill(scores < scores.topk(5).values[..., -1:], -torch.inf).softmax(-1)
        return Attended(weights @ memory, weights)


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """A model of pictures in two colours, whose captions name them in any order, and Entities for them."""
    folder, rows = tmp_path_factory.mktemp("halves"), ["image,caption"]
    for part in "Sentences", "Annotations":
        (folder / part).mkdir()
    dice = np.random.default_rng(0)
    for index in range(150):
        left, right = dice.choice(list(COLOURS), 2, replace=False)
        pixels = np.repeat([COLOURS[left], COLOURS[right]], 32, 0) + dice.integers(30, size=(64, 64, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}_x.bmp")
        rows += [f"{index}_x.bmp,it is {colour}" for colour in (left, right)]
        marks = f"[/EN#1/other {left}]" if index % 2 else f"[/EN#2/other {right}]"
        (folder / f"Sentences/{index}.txt").write_text(f"[/EN#3/other it] is {marks} .\nignored\n")
        (folder / f"Annotations/{index}.xml").write_text(ANNOTATION)
    (table := folder / "captions.csv").write_text("\n".join(rows))
    settings = frozen_settings(folder) | {"epochs": 8}
    return folder, attncli.train(data=table, out=folder / "run", **settings)


def test_each_word_lights_its_own_thing_and_the_rest_are_dim(halves):
    picture = Image.fromarray(
        np.tile(np.repeat([COLOURS["red"], COLOURS["blue"]], 32, 0), (64, 1, 1)).astype("u1")
    )
    attncli.register(Frozen)
    model = attncli.load(halves[1])
    red, blue, green = (model.explain(picture, f"it is {colour}") for colour in ("red", "blue", "green"))
    assert np.array_equal(red.maps(raw=True), blue.maps(raw=True))
    assert peak(red.maps()[2], red.cell_offset)[0] < 0.4 < 0.6 < peak(blue.maps()[2], blue.cell_offset)[0]
    assert min(red.maps()[2].sum(), blue.maps()[2].sum()) > 0.6
    assert max(green.maps()[2].sum(), *red.maps()[:2].sum((1, 2))) < 0.3


def test_pointing_on_entities(halves, attn):
    folder, run = halves
    attncli.register(Frozen)
    result = attn("evaluate", "--model", run.path, "--split=all", "--regions", folder, "--format=json")
    scores = json.loads(result.stdout)
    assert "150 words of 150 images" in result.stderr
    assert scores["pointing"] > 90 and scores["pointing_raw"] < 70 and scores["pointing_centre"] == 0
    table = attn("compare", run.path, "--regions", folder, "--out=.").stdout
    assert "Pointing  Pointing, raw" in table
    assert all(kind in Path("report.html").read_text() for kind in ("Evidence for", "Raw attention"))
    assert "boxes for none" in attn("evaluate", "--model", run.path, "--regions=.", status=1).stderr


def test_entities_are_read(halves, tmp_path):
    for part, name, text in [
        (
            "Sentences",
            "7.txt",
            "[/EN#4/people/other A man] 's [/EN#3/other hat] , [/EN#2/animals two dogs] .",
        ),
        ("Annotations", "7.xml", ANNOTATION),
    ]:
        (tmp_path / part).mkdir()
        (tmp_path / part / name).write_text(text)
    text, (man, dogs) = boxed_sentence(tmp_path, "photos/7_abc.jpg")
    assert text == "A man 's hat , two dogs ." and man == ("A man", [(0, 0, 0.4, 1)])
    assert dogs == ("A man 's hat , two dogs", [(0.6, 0, 1, 0.5), (0.6, 0.5, 1, 1)])
    (tmp_path / "Annotations/7.xml").write_text(ANNOTATION[:200])
    with pytest.raises(attncli.UserError, match="7.xml is damaged"):
        boxed_sentence(tmp_path, "7.jpg")


@pytest.mark.parametrize(("attention", "decoder"), [*PAIRS, ("TopFive", "gru"), ("TopFive", "transformer")])
def test_any_pair_has_evidence_that_ignores_its_batch(attention, decoder):
    attncli.register(TopFive)
    model, features = captioner(attention, decoder), torch.randn(2, len(VIEWS), 2, 3, 8)
    first, second = find_evidence(model, features, [[3, 4, 5], [6]], CPU)
    (alone,), (other_word,) = (find_evidence(model, features[1:], [[word]], CPU) for word in (6, 7))
    assert first.maps.shape == (3, 2 * FINER, 3 * FINER) and np.allclose(first.maps.sum((1, 2)), 1)
    assert np.allclose(second.maps, alone.maps, atol=1e-5) and np.allclose(
        second.support, alone.support, atol=1e-4
    )
    assert not np.allclose(alone.maps, other_word.maps, atol=1e-5)


@pytest.mark.parametrize("view", range(len(VIEWS)))
@pytest.mark.parametrize("offset", [0, 0.5])
def test_a_views_cell_lands_where_it_looked(view, offset):
    picture = torch.zeros(1, 210, 210, 1)
    picture[0, 118:123, 88:93] = 1
    row, column = divmod(int(views_of(picture)[0, view].argmax()), 210)
    shares = torch.zeros(len(VIEWS), 42, 42)
    shares[view, round(row / 5 - offset), round(column / 5 - offset)] = 1
    assert peak(merged(shares, offset).numpy(), offset) == pytest.approx((90 / 210, 120 / 210), abs=0.02)


def test_captioning_pays_nothing_until_the_maps_are_asked_for(photos, tmp_path):
    model = attncli.load(attncli.train(data=photos, **frozen_settings(tmp_path)))
    Frozen.seen = 0
    caption = model.caption(photos / "0.png")
    assert Frozen.seen == 1
    caption.maps(), caption.figure()
    assert Frozen.seen == 1 + len(VIEWS)
