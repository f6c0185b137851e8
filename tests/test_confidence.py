import csv
import io
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from PIL import Image

import attncli
from helpers import ATTN, frozen_settings

OLD_MODEL = Path(__file__).parent / "fixtures/format-1/models/first"


@pytest.fixture
def strange():
    Image.new("RGB", (48, 32), "white").save("white.png")
    return "white.png"


@pytest.mark.parametrize("encoder", ["learnt", "frozen"])
def test_it_is_low_for_a_picture_unlike_the_training_data(encoder, run, photos, strange, tmp_path):
    if encoder == "frozen":
        run = attncli.train(data=photos, **frozen_settings(tmp_path) | {"epochs": 8})
    model = attncli.load(run)
    usual = sorted(caption.confidence for caption in model.caption(photos))
    assert usual[30] > 0.5 and usual[-1] <= 1 and 0 <= model.caption(strange).confidence < usual[30] / 4


def test_every_output_has_it(attn, run, photos, strange):
    arguments = "caption", photos / "0.png", strange, "--model", run
    rows = [json.loads(line) for line in attn(*arguments, "--format=jsonl").stdout.splitlines()]
    header, *table = csv.reader(io.StringIO(attn(*arguments, "--format=csv").stdout))
    assert header[-1] == "confidence" and [float(row[-1]) for row in table] == [
        row["confidence"] for row in rows
    ]
    attn("visualize", photos / "0.png", "--model", run, "--out=page.html")
    assert f"Confidence {rows[0]['confidence']:.2f}" in Path("page.html").read_text("utf-8")
    assert "doubtful" not in attn(*arguments).stdout  # so that a pipe gets a path and a caption

    reader, terminal = pty.openpty()
    subprocess.run([*ATTN, *map(str, arguments)], stdout=terminal, check=True)
    assert ["doubtful" in line for line in os.read(reader, 10_000).decode().splitlines()] == [False, True]


def test_doubtful_captions_can_be_left_out(attn, run, photos, strange):
    result = attn("caption", photos / "0.png", strange, "--model", run, "--min-confidence=0.2")
    assert "0.png" in result.stdout and strange not in result.stdout and "Left out 1 " in result.stderr
    model = attncli.load(run)
    assert len(model.caption([photos / "0.png", strange], min_confidence=0.2)) == 1
    assert model.caption(strange, min_confidence=0.2) is None


def test_an_older_model_has_none(attn, strange):
    assert (
        json.loads(attn("caption", strange, "--model", OLD_MODEL, "--format=jsonl").stdout)["confidence"]
        is None
    )
    result = attn("caption", strange, "--model", OLD_MODEL, "--min-confidence=0.5", status=1)
    assert "gives no confidence" in result.stderr
