"""Captioning a library: sidecars, a file that grows, paths on stdin, a prefix, and pictures in memory."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import attncli
from attncli.app.predict import Predictor
from attncli.text.as_written import AsWritten
from attncli.text.prefix import Prefix
from helpers import ATTN, COLOURS, write_photos


@pytest.fixture
def library():
    folder = write_photos(Path("library é"), 6)
    (folder / "captions.csv").unlink()
    return folder


@pytest.fixture
def caption(attn, run):
    return lambda *arguments, **options: attn("caption", "--model", run, *arguments, **options)


def colour(text):
    return next(name for name in COLOURS if name in text)


def test_sidecars_are_written_once_and_read_back(caption, library, attn):
    (library / "1.txt").write_text("my own words")
    result = caption(library, "--format", "txt")
    assert result.stdout == "" and "Skipping 1 of 6" in result.stderr
    assert (library / "1.txt").read_text() == "my own words"
    assert [colour((library / f"{n}.txt").read_text()) for n in (0, 2, 4)] == ["red", "blue", "green"]
    assert "Using" not in caption(library, "--format", "txt").stderr  # no model is loaded for nothing

    caption(library, "--format", "txt", "--overwrite", "--n-best", 2)
    assert [colour(line) for line in (library / "1.txt").read_text().splitlines()] == ["green"] * 2
    assert (
        json.loads(attn("evaluate", "--model=run", "--data", library, "--format=json").stdout)["images"] == 6
    )


def test_namesakes_get_a_sidecar_each(caption, library):
    shutil.copy(library / "1.png", library / "0.JPG")
    caption(library / "0.png", "--format", "txt", "--ending", "caption")
    caption(library, "--format", "txt", "--ending", ".caption")
    assert [colour((library / f"0.{kind}.caption").read_text()) for kind in ("png", "JPG")] == [
        "red",
        "green",
    ]
    assert not (library / "0.caption").exists() and (library / "1.caption").exists()


def listed(file):
    text = Path(file).read_text("utf-8-sig")
    rows = csv.DictReader(io.StringIO(text)) if file.endswith("csv") else map(json.loads, text.splitlines())
    return [(Path(row["image"]).name, colour(row["caption"])) for row in rows]


@pytest.mark.parametrize("out", ["new/out.csv", "out.jsonl"])
@pytest.mark.parametrize("damage", ["none", "torn", "no last newline", "saved on Windows"])
def test_a_file_is_continued(caption, library, out, damage):
    caption(*(library / f"{n}.png" for n in range(3)), "--out", out)
    content = Path(out).read_bytes()
    damaged = {
        "none": content,
        "torn": content[:-30],
        "no last newline": content[:-1],
        "saved on Windows": b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"),
    }
    Path(out).write_bytes(damaged[damage])
    result = caption(library.absolute(), "--out", out)
    assert f"Skipping {2 if damage == 'torn' else 3} of 6" in result.stderr
    assert listed(out) == [(f"{n}.png", list(COLOURS)[n % 3]) for n in range(6)]
    caption(library / "4.png", "--out", out, "--overwrite")
    assert listed(out) == [("4.png", "green")]


def test_an_interrupted_run_keeps_what_it_did(caption, library, monkeypatch):
    stream = Predictor.stream

    def interrupted(*arguments, **options):
        yield from list(stream(*arguments, **options))[:2]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Predictor, "stream", interrupted)
        caption(library, "--out", "out.csv", status=130)
    assert "Skipping 2 of 6" in caption(library, "--out", "out.csv").stderr and len(listed("out.csv")) == 6


def test_a_name_like_a_formula_is_recognised_again(caption, library):
    shutil.copy(library / "0.png", "=1+1.png")
    caption("=1+1.png", "--out", "out.csv")
    assert "Skipping 1 of 1" in caption("=1+1.png", "--out", "out.csv").stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine.csv", "image,caption\n0.png,my words\n"),
        ("mine.csv", '"my list"'),
        ("mine.jsonl", '{"image": "0.png", "caption": "my words"}'),
        ("mine.jsonl", "notes"),
    ],
)
def test_a_users_own_file_is_left_alone(caption, library, name, content):
    Path(name).write_text(content)
    assert "--overwrite" in caption(library, "--out", name, status=1).stderr
    caption("missing.png", "--out", name, "--overwrite", status=1)
    assert Path(name).read_text() == content


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--format=txt", "--ending=.PNG", "--overwrite"], "a picture's"),
        (["--format=txt", "--ending=/../x"], "a file's ending"),
        (["--ending=.caption"], "for --format txt"),
        (["--out=a.txt"], "FILE.jsonl or FILE.csv"),
        (["--out=a.csv", "--format=jsonl"], "FILE.jsonl or FILE.csv"),
        (["--out=a.png", "--format=csv", "--overwrite"], "name of a file"),
        (["-"], "no other path"),
        (["--prefix", "word " * 51], "more than 50 words"),
    ],
)
def test_refusals(caption, library, arguments, message):
    assert message in caption(library, *arguments, status=1).stderr


def test_each_path_on_stdin_is_answered_before_the_next(run, library):
    command = [*ATTN, "caption", "-", "--model", run, "--format", "jsonl"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        assert colour(ask(f"\ufeff{library}/0.png\r")["caption"]) == "red"
        assert "no such file" in ask("\nmissing.png")["error"]
        assert colour(ask(library / "2.png")["caption"]) == "blue"
    assert process.returncode == 1


def test_a_prefix_is_kept_as_typed_and_continued(run, library):
    model, picture = attncli.load(run), library / "0.png"
    assert model.caption(picture, prefix="It is").text == "It is all red"
    assert model.caption(picture, prefix="a  picture").text == "a picture in red"
    caption = model.caption(picture, prefix="sks Style, über:", n_best=2)
    assert caption.text.startswith("sks Style, über: ") and caption.words[:3] == ["sks", "Style", "über"]
    assert caption.alternatives[0][0].startswith("sks Style, über: ")
    assert len(caption.maps()) == len(caption.probabilities) == len(caption.words) > 3


@pytest.mark.parametrize(
    ("typed", "rest", "text"),
    [
        ("a photo of", ["a", "dog"], "a photo of a dog."),
        ("Photo.", ["a", "dog"], "Photo. A dog."),
        ("一只", ["狗"], "一只狗."),
        ("", ["a", "dog"], "A dog."),
    ],
)
def test_a_prefix_meets_the_models_style(typed, rest, text):
    assert Prefix.of(typed, AsWritten(True, ".")).spell(rest).text == text


def test_every_form_of_a_picture_gives_the_same(run, library):
    model, file = attncli.load(run), library / "1.png"
    pixels, written = np.array(Image.open(file)), io.BytesIO()
    written.write(file.read_bytes())
    tensor = torch.from_numpy(pixels).permute(2, 0, 1)
    with file.open("rb") as opened:
        forms = [file.read_bytes(), bytearray(file.read_bytes()), opened, written]
        forms += [
            pixels,
            pixels / 255,
            pixels.astype(float),
            pixels.astype(int),
            pixels.astype(np.uint16) * 257,
        ]
        forms += [tensor, (tensor / 255).requires_grad_()]
        assert {model.caption(form).score for form in forms} == {model.caption(file).score}
    assert [colour(each.text) for each in model.caption(torch.stack([tensor] * 2))] == ["green"] * 2
    assert len(model.caption(np.array([str(file)] * 3))) == 3
    assert len(model.explain(file.read_bytes(), "all green").scene().maps) == 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (b"no picture", "none of JPEG"),
        (io.StringIO("text"), "open as text"),
        (torch.linspace(-2, 2, 300).view(3, 10, 10), "normalised"),
        (np.zeros((3, 10, 3), np.uint8), "first or last"),
        (np.zeros((10, 10, 7), np.uint8), r"\(10, 10, 7\)"),
        (7, "not 7"),
    ],
)
def test_what_is_no_picture_is_refused(run, given, message):
    with pytest.raises(attncli.UserError, match=message):
        attncli.load(run).caption(given)
