"""The starter, CLIP's published weights and the examples. They are skipped if the hub does not answer."""

import json
import re
import runpy
import sys
from functools import partial
from pathlib import Path

import pytest
import timm
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image

import attncli
from attncli import registry
from attncli.api import HubFile
from attncli.base import hub
from attncli.data.pictures import load_pixels
from attncli.model.vision import VisionEncoder
from attncli.scoring.pointing import peak
from attncli.store.runs import STARTER
from helpers import ROOT, shell

PORTRAIT = Path(get_sample_data("grace_hopper.jpg", asfileobj=False))


@pytest.fixture(scope="module")
def clip_file():
    try:
        return hub.download(HubFile(**json.loads((STARTER / "model.json").read_text())["hub_weights"]))
    except attncli.UserError:
        pytest.skip("needs CLIP's weights from huggingface.co")


def test_clip_gives_timms_own_embedding(clip_file):
    vision = VisionEncoder(registry.choose("encoder", "clip")).load_weights(clip_file).eval()
    reference = timm.create_model(
        "vit_base_patch32_clip_quickgelu_224.openai",
        pretrained=True,
        pretrained_cfg_overlay={"file": clip_file},
    ).eval()
    pixels = torch.tensor(load_pixels(PORTRAIT, vision.preprocessing))[None]
    mean, std = (torch.tensor(reference.pretrained_cfg[name]) for name in ("mean", "std"))
    with torch.no_grad():
        features, theirs = vision(pixels), reference(((pixels / 255 - mean) / std).permute(0, 3, 1, 2))
    assert features.shape == (1, 7, 7, 1280)
    assert torch.allclose(features[0, 3, 5, 768:], theirs[0], atol=1e-3)


def test_the_starter_sees_a_person(clip_file, attn):
    result = attn("caption", PORTRAIT)
    assert "starter model" in result.stderr
    assert re.search(r"\b(man|woman|person)\b.*\b(uniform|hat|glasses|suit)\b", result.stdout)


def test_the_caption_example(clip_file):
    lines = shell(sys.executable, ROOT / "examples/caption_a_photo.py").stdout.splitlines()
    scores = [float(line.split()[0]) for line in lines[:3]]
    assert scores == sorted(scores, reverse=True) and len(set(lines)) == 4
    assert Image.open("attention.png").width > 600


def test_the_attention_example(monkeypatch, capsys):
    """On smaller and fewer pictures, as it takes minutes."""
    small = {
        "dataset.train": 300,
        "dataset.val": 20,
        "dataset.test": 50,
        "encoder.size": 48,
        "encoder.channels": 48,
    }
    monkeypatch.setattr(attncli, "train", partial(attncli.train, epochs=8, lr=0.005, options=small))
    runpy.run_path(ROOT / "examples/soft_against_none.py")
    rows = re.findall(r"(\w+): ([\d.]+)% named exactly, pointing ([\d.]+)%", capsys.readouterr().out)
    assert [name for name, _, _ in rows] == ["soft", "none"]
    assert float(rows[0][2]) > float(rows[1][2]) + 10


def test_the_starter_finds_each_words_thing(clip_file):
    caption = attncli.load("starter").explain(PORTRAIT, "a woman in a hat and a jacket with a giraffe")
    maps, support = (
        dict(zip(caption.words, values, strict=True)) for values in (caption.maps(), caption.support)
    )
    (hat_x, hat_y), (_, jacket_y) = peak(maps["hat"], 0.5), peak(maps["jacket"], 0.5)
    assert 0.3 < hat_x < 0.75 and hat_y < 0.35 and jacket_y > 0.5
    assert support["giraffe"] < 0.1 < support["hat"] and maps["giraffe"].sum() < maps["hat"].sum() / 2
