"""The starter, published weights and the examples. They are skipped if the hub does not answer."""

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
from PIL import Image, ImageDraw

import attncli
from attncli import registry
from attncli.api import HubFile
from attncli.base import hub
from attncli.data.pictures import load_picture, load_pixels
from attncli.model.language import language_model
from attncli.model.packed import PackedCaptions
from attncli.model.vision import VisionEncoder
from attncli.scoring.metrics import choose_metrics
from attncli.scoring.pointing import peak
from attncli.store.runs import STARTER
from attncli.text.vocabulary import Vocabulary
from helpers import ROOT, TINY, manuals_plugin, shell, truth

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
    assert re.search(r"\t[A-Z][^\t]+\.\n", result.stdout)
    assert re.search(r"\b(man|woman|person)\b.*\b(uniform|hat|glasses|suit)\b", result.stdout)


def test_the_starter_doubts_a_drawing_and_does_not_stutter(clip_file):
    drawing = Image.new("RGB", (224, 224), "white")
    ImageDraw.Draw(drawing).ellipse((40, 40, 180, 180), "purple")
    caption = attncli.load("starter").caption(drawing)
    assert caption.confidence < 0.2 and not re.search(r"\b(\w+) (and )?\1\b", caption.text)


def test_clips_text_half_finds_the_picture(clip_file):
    vision = VisionEncoder(registry.choose("encoder", "clip"))
    vision.load_weights(vision.encoder.weights).eval()
    captions = ["a dog on a beach", "an old woman in a navy uniform", "a red bus", "a pizza " * 100]
    with torch.no_grad():
        summary = vision(torch.tensor(load_pixels(PORTRAIT, vision.preprocessing))[None])[0, 0, 0, 768:]
        cosines = torch.cosine_similarity(vision.text_encoder()(captions), summary[None])
    assert cosines[1] > 0.25 > cosines[[0, 2, 3]].max()


def test_clipscore_prefers_the_caption_that_fits(clip_file):
    (meter,) = choose_metrics("clipscore")
    portrait = truth(image=partial(load_picture, PORTRAIT))
    fits, does_not = meter.rewards(portrait, ["an old woman in a navy uniform", "a dog on a beach"])
    assert 1 > fits > 0.65 > does_not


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
    model = attncli.load("starter")
    caption = model.explain(PORTRAIT, "a woman in a suit and a hat by a flag")
    maps = dict(zip(caption.words, caption.maps(), strict=True))
    (_, suit_y), (hat_x, hat_y), (flag_x, _) = (peak(maps[word], 0.5) for word in ("suit", "hat", "flag"))
    assert suit_y > 0.5 and 0.3 < hat_x < 0.75 and hat_y < 0.35 and flag_x < 0.3
    assert model.explain(PORTRAIT, "a giraffe").maps().sum((1, 2)).max() < 0.3 < maps["flag"].sum()


@pytest.fixture(scope="module")
def gpt2_commit():
    try:
        return hub.download(HubFile("distilbert/distilgpt2")).parent.name
    except attncli.UserError:
        pytest.skip("needs distilgpt2 from huggingface.co")


def test_gpt2_knows_english_and_keeps_its_commit(gpt2_commit):
    vocabulary = Vocabulary(["ĠThe", "ĠUnited", "ĠStates", "Ġof", "ĠAmerica", "Ġdog"])
    specs = registry.choose("attention", "soft"), registry.choose("decoder", "gpt2")
    language = language_model(*specs, 16, vocabulary).eval()
    assert language.decoder_spec.options["revision"] == gpt2_commit
    logits, _ = language(torch.zeros(1, 1, 1, 16), PackedCaptions.tight([[[3, 4, 5, 6]]]))
    assert vocabulary.decode(logits.argmax(-1)[[2, 4]].tolist()) == ["ĠStates", "ĠAmerica"]


def test_the_manuals_pretrained_decoder(gpt2_commit, photos):
    run = attncli.train(data=photos, decoder=manuals_plugin("borrowing.py"), **TINY | {"epochs": 12})
    assert attncli.load(run).caption(photos / "0.png").words[-1] == "red"
    assert (run.path / "model.safetensors").stat().st_size < 10**6
