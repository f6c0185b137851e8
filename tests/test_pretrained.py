"""A pretrained language model as the decoder."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import GPT2LMHeadModel

import attncli
from attncli import registry
from attncli.model.packed import PackedCaptions
from attncli.testing.pairs import Pair, check_pair
from attncli.text.subwords import Subwords
from helpers import ATTENTIONS, TINY, same_weights, stopped_run, write_gpt2


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return write_gpt2(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture
def settings(gpt2, photos):
    return TINY | {
        "data": photos,
        "decoder": "gpt2",
        "options": TINY["options"] | {"decoder.name": str(gpt2)},
    }


def specs(gpt2, attention="soft"):
    return registry.choose("attention", attention), registry.choose("decoder", "gpt2", {"name": str(gpt2)})


@pytest.mark.parametrize("attention", ATTENTIONS)
def test_passes_the_checks(gpt2, attention):
    assert not [fault for _, fault in check_pair(*specs(gpt2, attention)) if fault]


def test_without_the_image_it_is_transformers_own_model(gpt2):
    model = Pair(*specs(gpt2)).model()
    for layer in model.language.decoder.layers:
        layer.tell.weight.data.zero_(), layer.tell.bias.data.zero_()
    ours = model(torch.randn(1, 2, 2, 8), PackedCaptions.tight([[[3, 5, 4]]]))[0][:, 3:]
    numbers = [Subwords((gpt2 / "tokenizer.json").read_text("utf-8")).number(token) for token in "abcd"]
    said = torch.tensor([[0, numbers[0], numbers[2], numbers[1]]])
    theirs = GPT2LMHeadModel.from_pretrained(gpt2)(said).logits[0][:, numbers]
    torch.testing.assert_close(ours.log_softmax(-1), theirs.log_softmax(-1), atol=1e-4, rtol=0)


def test_trains_captions_explains_and_exports(settings, photos):
    run = attncli.train(**settings | {"epochs": 15, "scst_epochs": 1, "attention": "coverage"})
    model = attncli.load(run)
    assert model.evaluate("val")["exact_match"] == 100
    saved = load_file(run.path / "model.safetensors")
    assert not [name for name in saved if any(part in name for part in ("block", "embedding", "positions"))]

    caption = model.caption(photos / "0.png")
    assert caption.words[-1] == "red" and len(caption.maps()) == len(caption.words)
    assert model.caption(photos / "0.png", prefix="Zebra: it").text.startswith("Zebra: it ")
    assert model.explain(photos / "0.png", "all red, naïve").words == ["all", "red", "naïve"]
    attncli.export(run, "model.onnx")
    assert attncli.load("model.onnx").caption(photos / "0.png").text == caption.text
    assert attncli.train(data=photos, init_from=run, epochs=1, precision="mixed").finished


def test_resumes(settings, monkeypatch):
    whole = attncli.train(**settings)
    stopped_run(monkeypatch, 3, **settings)
    assert same_weights(attncli.train(resume="stopped"), whole)


@pytest.mark.parametrize("text", ["A dog's ball (red).", "naïve café, 3.5 mm", "一只狗", "x"])
def test_subwords_spell_what_was_written(gpt2, text):
    tokenizer = Subwords((gpt2 / "tokenizer.json").read_text("utf-8"))
    tokens, sentence = tokenizer.read(text)
    assert sentence.text == text
    owned = [tokenizer.join(tokens[place.tokens]).text for place in sentence.places]
    assert owned == sentence.words and sentence.places[0].tokens.start == 0


def test_another_kind_of_model_is_refused(attn, photos):
    folder = write_gpt2(Path("other"))
    (folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    command = "train", "--data", photos, "--encoder=cnn", "--decoder=gpt2", "-odecoder.name=other"
    assert "not a GPT-2" in attn(*command, status=1).stderr
