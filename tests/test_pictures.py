"""What `attn visualize` and notebooks draw."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

import attncli
from attncli.app.captions import Caption
from attncli.app.visualize import SUFFIXES
from attncli.model.evidence import Evidence
from attncli.render import fonts, heat
from attncli.text.as_written import AsWritten
from attncli.text.lower_case import LowerCase
from helpers import TINY


def made_up(words, image=None):
    attention = np.random.default_rng(0).dirichlet(np.ones(49), len(words)).reshape(-1, 1, 1, 7, 7)
    image = image or Image.new("RGB", (90, 60), "grey")
    half = np.full(len(words), 0.5)
    evidence = Evidence(attention[:, 0, 0], half)
    return Caption(image, LowerCase().join(words), 0, [], half, attention, find_evidence=lambda: evidence)


@pytest.mark.parametrize(("cells", "offset"), [(7, 0.5), (7, 0.0), (14, 0.5), (16, 0.5)])
@pytest.mark.parametrize(("size", "turned"), [((640, 200), False), ((200, 640), False), ((300, 480), True)])
@pytest.mark.parametrize("hard", [False, True])
def test_maps_land_on_the_marker(cells, offset, size, turned, hard, tmp_path):
    """test_encoders.py shows that each encoder's cells look where its `cell_offset` says."""
    x, y = (2 + offset) / cells * size[0], (5 + offset) / cells * size[1]
    photo, exif = Image.new("RGB", size), Image.Exif()
    photo.paste("white", (round(x) - 4, round(y) - 4, round(x) + 4, round(y) + 4))
    exif[0x0112] = 6 if turned else 1
    photo.rotate(90 * turned, expand=True).save(tmp_path / "marker.jpg", exif=exif)
    weights = np.full((cells, cells), 0.0 if hard else 1e-4)
    weights[5, 2] = 0.9

    shown = made_up(["x"], tmp_path / "marker.jpg").scene().photo_at(320)
    marker = np.argwhere(np.asarray(shown)[..., 0] > 128).mean(0)
    glow = np.asarray(heat.overlay(Image.new("RGB", shown.size), weights, offset)).astype(int).sum(-1)
    assert shown.width / shown.height == pytest.approx(size[0] / size[1], rel=0.01)
    assert np.argwhere(glow > 0.9 * glow.max()).mean(0) == pytest.approx(marker, abs=1.5)


def test_looking_little_shows_dimly():
    weights = made_up(["x"]).maps(raw=True)[0]
    assert heat.heat(weights * 0.2, (20, 20), 0.5).max() == pytest.approx(0.2)
    assert replace(made_up(["x"]).scene(raw=True), maps=weights[None] * 0.2).notes() == [
        "p = 0.50, looked 20%"
    ]


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("size", [(1, 1), (900, 3), (60, 90)])
def test_figures_of_any_length_and_shape(count, size):
    figure = made_up(["word"] * count, Image.new("RGB", size)).figure()
    assert 400 < figure.width < 4000 and 0.3 < figure.width / figure.height < 8


@pytest.mark.parametrize("word", ["été", "كلب", "कुत्ता", "狗"])
def test_fonts_have_the_letters(word, capsys):
    font = fonts.font_for(word, 20, 200)
    if "Install the Noto fonts" in capsys.readouterr().err:
        pytest.skip("no such font on this machine")
    assert all(bytes(font.getmask(letter)) != bytes(font.getmask("\U0010ffff")) for letter in word)


def test_every_form(attn, run, photos):
    words = attn("visualize", photos / "0.png", "--model", run).stdout.split()
    attn("visualize", photos / "0.png", "--model", run)
    assert Image.open("0-attention.png").size == Image.open("0-attention-2.png").size
    attn("visualize", photos / "0.png", "--model", run, "--out", "new/x.gif")
    assert Image.open("new/x.gif").n_frames == len(words) + 1
    own = attn("visualize", photos / "0.png", "--model", run, "--out", "x.npz", "--text", "A red zebra!")
    arrays = np.load("x.npz")
    assert arrays["words"].tolist() == ["A", "red", "zebra"] and arrays["maps"].shape == (3, 8, 8)
    assert arrays["attention"].shape == (3, 1, 1, 2, 2) and arrays["kind"] == "Evidence for each word"
    assert "zebra" in own.stderr
    attn("visualize", photos / "0.png", "--model", run, "--out", "x.npz", "--raw")
    arrays = np.load("x.npz")
    assert np.array_equal(arrays["maps"], arrays["attention"][:, 0, 0]) and "Raw" in str(arrays["kind"])
    attn("visualize", photos, "--model", run, "--out", "all.html")
    assert Path("all.html").read_text("utf-8").count("<figure") == 60


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_only_its_own_files_are_replaced(suffix, attn, run, photos):
    arguments = "visualize", photos / "0.png", "--model", run, "--out"
    (out := Path(f"mine{suffix}")).write_text("mine")
    for path in out, "new/.." / out:
        assert "--overwrite" in attn(*arguments, path, status=1).stderr
    with pytest.raises(attncli.UserError, match="did not make it"):
        made_up(["x"]).save(out)
    assert out.read_text() == "mine"
    attn(*arguments, out, "--overwrite")
    first = out.read_bytes()
    attn(*arguments, out, "--text", "red")
    assert out.read_bytes() != first != b"mine"


def test_the_picture_itself_is_never_replaced(attn, run, photos):
    Path("link.png").symlink_to(picture := photos / "0.png")
    for out in picture, photos / "new/../0.png", "link.png":
        result = attn("visualize", picture, "--model", run, "--out", out, "--overwrite", status=1)
        assert "the picture itself" in result.stderr


def test_a_bad_picture_costs_no_other(attn, run, photos, capsys):
    (photos / "1.png").write_text("not a picture")
    result = attn("visualize", photos, "--model", run, "--text", "red", "--out", "all.html", status=1)
    assert "1.png" in result.stderr and Path("all.html").read_text("utf-8").count("<figure") == 59

    model = attncli.load(run)
    good, bad, last = model.caption([photos / "0.png", photos / "1.png", photos / "2.png"])
    assert "red" in good.text and "blue" in last.text and not bad and bad.text == ""
    assert [bool(caption) for caption in model.caption(["gone.png", photos / "0.png"])] == [False, True]
    assert "1.png" in bad.error and bad.error in capsys.readouterr().err
    with pytest.raises(attncli.UserError, match="1.png"):
        model.caption(photos / "1.png")


def test_figures_for_papers_have_real_text():
    caption = made_up(["a", "$5", "<b>", "chaud"])
    caption.save("figure.svg", head=1)
    texts = [node.text for node in ElementTree.parse("figure.svg").iter("{http://www.w3.org/2000/svg}text")]
    assert {"a $5 <b> chaud", "$5", "<b>", "Raw attention weights, head 1"} <= set(texts)
    caption.save("figure.pdf")
    text = PdfReader("figure.pdf").pages[0].extract_text()
    assert "a $5 <b> chaud" in text and "Evidence for each word" in text


def test_punctuation_stays_with_its_word():
    sentence = AsWritten().read('A "big" dog (wet), 狗。')[1]
    scene = replace(made_up(sentence.words).scene(), sentence=sentence)
    assert scene.phrases() == ["A ", '"big" ', "dog ", "(wet), ", "狗。"]
    assert scene.gaps() == ["", ' "', '" ', " (", "), ", "。"]


def test_python_interface(photos):
    model = attncli.load(attncli.train(data=photos, attention="multihead", decoder="transformer", **TINY))
    one, many = model.caption(photos / "0.png"), model.caption([Image.open(photos / "0.png"), str(photos)])
    assert len(many) == 61 and many[0].text == one.text == str(one)
    assert one.attention.shape == (len(one.words), 2, 8, 2, 2)
    assert np.allclose(one.maps(1, 3), one.attention[:, 0, 2]) and np.allclose(
        one.maps(raw=True).sum((1, 2)), 1
    )
    assert np.allclose(model.explain(photos / "0.png", one.text).attention, one.attention, atol=1e-5)
    assert one._repr_png_().startswith(b"\x89PNG") and "<figure" in many._repr_html_()
    with pytest.raises(attncli.UserError, match="no head 9"):
        one.maps(head=9)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_page_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    hostile = "<img src=x onerror=\"document.title='hacked'\">"
    Image.new("RGB", (90, 60), "grey").save(picture := tmp_path / f"{hostile}.png")
    made_up(["a", hostile, "dog"], picture).save(tmp_path / "page.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), env=dict(os.environ))
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())

        def shown():
            return [word.locator("img").is_visible() for word in page.locator(".word").all()]

        assert shown() == [False, False, False]
        page.keyboard.press("Tab")
        assert shown() == [True, False, False]
        page.locator(".word").last.hover()
        assert (
            shown() == [False, False, True]
            and page.locator("small:visible").inner_text() == "p = 0.50, support 0.50"
        )
        assert page.locator(".word img:visible").bounding_box() == page.locator("figure > img").bounding_box()
        assert page.title() == "Attention" and hostile in page.locator("figcaption").inner_text()
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
