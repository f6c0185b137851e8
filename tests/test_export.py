"""One ONNX file that says what its model says."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import attncli
from attn_plugins.decoders.gru import GRU
from attncli import registry
from attncli.data.pictures import load_pixels
from attncli.model.captioner import Captioner
from attncli.model.familiarity import Familiarity
from attncli.model.vision import VisionEncoder
from attncli.store.models import save_model
from attncli.text.as_written import AsWritten
from attncli.text.vocabulary import END, Vocabulary
from helpers import ATTENTIONS, DECODERS, ROOT, Patches, shell, write_photos

EACH_PLUGIN = [(attention, DECODERS[index % len(DECODERS)]) for index, attention in enumerate(ATTENTIONS)]
LIMITS = {"max_length": 7, "no_repeat": 2, "may_stutter": []}


def saved(folder, attention="soft", decoder="gru", encoder="Patches"):
    """An untrained model whose captions vary with the picture, in words and in length."""
    registry.register(Patches)
    vision = VisionEncoder(registry.choose("encoder", encoder))
    specs = registry.choose("attention", attention), registry.choose("decoder", decoder)
    model = Captioner(vision, *specs, 32, AsWritten(True, "."), Vocabulary([*"abcdefgh", ", "]), LIMITS)
    model.language.embedding.data *= 3
    model.language.bias.data[END] = -1
    cells = torch.randn(60, vision.encoder.channels)
    model.familiarity = Familiarity.fit(cells[:40], cells[40:], torch.ones(cells.size(1)))
    Path(folder).mkdir()
    save_model(model, Path(folder))
    return folder


def assert_agree(run, pictures, **how):
    theirs, ours = attncli.load(run).caption(pictures, **how), attncli.load("model.onnx").caption(pictures)
    for expected, caption in zip(theirs, ours, strict=True):
        assert (caption.text, caption.words) == (expected.text, expected.words)
        assert caption.score == pytest.approx(expected.score, abs=1e-4)
        assert dict(caption.alternatives) == pytest.approx(dict(expected.alternatives), abs=1e-4)
        assert caption.confidence == pytest.approx(expected.confidence, abs=1e-4)
    return theirs


@pytest.mark.parametrize(("attention", "decoder"), EACH_PLUGIN)
def test_gives_the_same_captions_and_attention(attention, decoder):
    run, pictures = saved("run", attention, decoder), write_photos(Path("photos"), 6)
    attncli.export(run, "model.onnx", n_best=2)
    caption = assert_agree(run, pictures, n_best=2)[0]

    pixels = load_pixels(caption.image, Patches.preprocessing)
    (attention,) = onnxruntime.InferenceSession("model.onnx").run(["attention"], {"pixels": pixels})
    firsts = [place.tokens.start for place in caption.sentence.places]
    np.testing.assert_allclose(attention[firsts], caption.maps(raw=True), atol=1e-4)


def test_a_users_way(attn, run, photos):
    attn(
        "export",
        "--model",
        run,
        "--out",
        "model.onnx",
        "--prefix",
        "Zebra:",
        "--beam-size",
        1,
        "--no-repeat",
        1,
    )
    assert str(ROOT).encode() not in Path("model.onnx").read_bytes()
    caption = assert_agree(run, photos, prefix="Zebra:", beam_size=1, no_repeat=1)[0]
    assert caption.text.startswith("Zebra: ")

    command = ["caption", photos / "0.png", "--model", "model.onnx", "--format", "jsonl"]
    result = shell(sys.executable, "-X", "importtime", "-m", "attncli", *command)
    assert json.loads(result.stdout)["caption"] == caption.text
    assert "onnxruntime" in result.stderr and not re.search(r"\| +torch\b", result.stderr)

    example = ROOT / "examples/run_an_export.py"
    assert len(example.read_text().splitlines()) <= 15
    printed = shell(sys.executable, example, "model.onnx", photos / "0.png").stdout
    assert printed.startswith(caption.text.removeprefix("Zebra: "))

    attn(*command, "--beam-size", 1)
    assert "--beam-size fixed at 1" in attn(*command, "--beam-size", 5, status=1).stderr
    assert "Drop --device" in attn(*command, "--precision", "mixed", status=1).stderr
    assert "only captions" in attn(*command, "--model", run, status=1).stderr
    for other in ["visualize", photos / "0.png"], ["evaluate"]:
        assert "only captions" in attn(*other, "--model", "model.onnx", status=1).stderr
    Path("bad.jpg").write_text("no picture")
    assert "1 of 2 pictures" in attn(*command, "bad.jpg", status=1).stderr


def test_eight_bits_are_smaller_and_close():
    run, pictures = saved("run"), write_photos(Path("photos"), 6)
    attncli.export(run, "model.onnx", int8=True)
    assert b"MatMulInteger" in Path("model.onnx").read_bytes()
    scores = [[caption.score for caption in attncli.load(m).caption(pictures)] for m in (run, "model.onnx")]
    assert scores[1] == pytest.approx(scores[0], abs=0.05) and scores[1] != scores[0]


def test_a_plugin_that_a_trace_would_misread_is_refused():
    class Opening(GRU):
        def step(self, x, t, memory, state):
            return super().step(x + 5 if t == 0 else x, t, memory, state)

    registry.register(Opening)
    with pytest.raises(attncli.UserError, match=r"Patches \+ soft \+ Opening cannot be exported"):
        attncli.export(saved("run", decoder="Opening"), "model.onnx")
    assert not Path("model.onnx").exists()


def test_refusals(attn, run):
    Path("mine.onnx").write_text("mine")
    for arguments, message in [
        (["--out", "mine.onnx"], "attn did not make it"),
        (["--out", "model.bin"], "must end in .onnx"),
        (["--out", "model.onnx", "--int8"], "'cnn' has none"),
    ]:
        assert message in attn("export", "--model", run, *arguments, status=1).stderr
    assert Path("mine.onnx").read_text() == "mine"
    assert "is damaged" in attn("caption", run, "--model", "mine.onnx", status=1).stderr
    assert "no file" in attn("caption", run, "--model", "gone.onnx", status=1).stderr
