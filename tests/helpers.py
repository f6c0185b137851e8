"""Small data and models that the tests share."""

import csv
import os
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

import attncli
from attncli import registry
from attncli.api import Encoder, Preprocessing, Truth
from attncli.base.devices import Runtime
from attncli.model.captioner import Captioner
from attncli.model.vision import VisionEncoder
from attncli.scoring.texts import ScoredText
from attncli.text.as_written import AsWritten
from attncli.text.vocabulary import Vocabulary
from attncli.training.learner import Learner
from attncli.training.signals import Stopped

ROOT = Path(__file__).parent.parent
CPU = Runtime(torch.device("cpu"))
ATTN = [sys.executable, "-m", "attncli"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
TORCHRUN += ["--local-addr=127.0.0.1"]

ATTENTIONS = ["soft", "hard", "global", "local", "adaptive", "multihead", "coverage", "aoa", "none"]
DECODERS = ["gru", "lstm", "topdown", "transformer"]
PAIRS = [(attention, decoder) for attention in ATTENTIONS for decoder in DECODERS]

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 220)}
TINY = {
    "encoder": "cnn", "width": 32, "epochs": 2, "lr": 0.01, "device": "cpu", "precision": "full",
    "options": {"encoder.size": 32, "encoder.channels": 32},
}  # fmt: skip


def flags(**settings):
    """Settings as `attn train` arguments."""
    options = settings.pop("options", {})
    return [f"--{k.replace('_', '-')}={v}" for k, v in settings.items()] + [
        f"-o{k}={v}" for k, v in options.items()
    ]


def write_photos(folder, count=60, captions=("a picture in {}", "it is all {}"), names=None, seed=0):
    """Noisy pictures of one colour each, and a captions.csv that calls the colours by their `names`."""
    folder.mkdir(parents=True)
    dice, rows = random.Random(seed), [("image", "caption")]
    for index in range(count):
        colour = list(COLOURS)[index % 3]
        noise = Image.frombytes("RGB", (48, 32), dice.randbytes(48 * 32 * 3))
        picture = Image.blend(Image.new("RGB", noise.size, COLOURS[colour]), noise, 0.2)
        picture.save(folder / f"{index}.png", "BMP")  # no compressor, so the same bytes and split everywhere
        rows += [(f"{index}.png", caption.format(names[colour] if names else colour)) for caption in captions]
    with (folder / "captions.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
    return folder


def write_gpt2(folder):
    """A tiny GPT-2 with random weights, as the hub keeps one."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import GPT2Config, GPT2Model

    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        [" it is all red, a picture in blue, green"] * 2, 300, special_tokens=["<|end|>"]
    )
    shape = {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 64, "initializer_range": 0.2}
    torch.manual_seed(0)
    config = GPT2Config(vocab_size=tokenizer.get_vocab_size(), bos_token_id=0, eos_token_id=0, **shape)
    GPT2Model(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def truth(*captions, name="", image=None):
    return Truth(name, list(map(ScoredText, captions)), image)


def manuals_plugin(file):
    """The class in the code that the manual says to save as this file."""
    after = (ROOT / "docs/plugins.md").read_text("utf-8").partition(f"`{file}`:")[2]
    Path(file).write_text(re.search(r"```python\n(.*?)```", after, re.DOTALL)[1])
    return f"{file}:{Path(file).stem.title()}"


def install_package(source, site):
    options = "--no-deps", "--no-build-isolation", "--no-index", "--target", site
    shell(sys.executable, "-m", "pip", "install", *options, source)
    return site


def captioner(attention="soft", decoder="gru", words="abcde", width=32, options=None):
    """An untrained model for features [B,h,w,8]."""
    vision = VisionEncoder(registry.choose("encoder", "cnn", {"channels": 8})).requires_grad_(False)
    choices = registry.choose("attention", attention, options), registry.choose("decoder", decoder)
    return Captioner(vision, *choices, width, AsWritten(), Vocabulary(words), {}).eval()


class Frozen(Encoder):
    """A pretrained encoder that needs no download, and counts the pictures that it sees."""

    channels = 8
    preprocessing = Preprocessing(32)
    seen = 0

    def __init__(self, *, weights: Path | None = None):
        super().__init__()
        self.weights = weights
        self.bottom, self.norm = torch.nn.Conv2d(3, 8, 8, 8), torch.nn.BatchNorm2d(8)
        self.top = torch.nn.Conv2d(8, 8, 1)

    def forward(self, images):
        Frozen.seen += len(images)
        return self.top(self.norm(self.bottom(images))).permute(0, 2, 3, 1)

    def top_layers(self):
        return [self.norm, self.top]


class Patches(Encoder):
    """Nothing but linear layers."""

    channels = 16
    preprocessing = Preprocessing(32)

    def __init__(self, *, weights: Path | None = None):
        super().__init__()
        self.weights = weights
        self.first, self.second = torch.nn.Linear(3 * 8 * 16, 64), torch.nn.Linear(64, 16, bias=False)

    def forward(self, images):
        patches = images.unflatten(2, (4, 8)).unflatten(4, (2, 16)).permute(0, 2, 4, 1, 3, 5).flatten(3)
        return self.second(self.first(patches).relu())


def frozen_settings(folder, seed=0):
    torch.manual_seed(seed)
    save_file(Frozen().state_dict(), file := folder / "frozen.safetensors")
    return TINY | {"encoder": Frozen, "options": {"encoder.weights": file}}


def weights(run):
    return load_file(Path(run) / "model.safetensors")


def same_weights(first, second):
    a, b = weights(first), weights(second)
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def shell(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def at_step(monkeypatch, count, action):
    step, calls = Learner.step, iter(range(1, 10**6))

    def counted(self, *arguments, **options):
        loss = step(self, *arguments, **options)
        if next(calls) == count:
            action(self)
        return loss

    monkeypatch.setattr(Learner, "step", counted)


def stopped_run(monkeypatch, count, **settings):
    at_step(monkeypatch, count, lambda _: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(Stopped, match="--resume stopped"):
        attncli.train(out="stopped", **settings)
