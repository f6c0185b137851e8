import inspect
import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.io import savemat

import attncli
from attn_plugins.decoders.gru import GRU
from attncli import registry
from attncli.api import Attended, Attention
from attncli.registry import discovery
from attncli.registry.describe import describe
from attncli.registry.options import declared
from attncli.testing import check_plugin
from helpers import ATTN, ROOT, TINY, flags, install_package, manuals_plugin, shell

EXAMPLE = ROOT / "examples/plugin_package"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def fake_package(name, entry_points):
        (info := tmp_path / f"site-{name}" / f"{name}-1.0.dist-info").mkdir(parents=True)
        (info / "entry_points.txt").write_text(entry_points)
        monkeypatch.syspath_prepend(info.parent)

    return fake_package


def test_the_example_package_installs_and_works(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(install_package(EXAMPLE, tmp_path / "site"))}
    labels, images = np.arange(90) % 3, np.random.default_rng(0).random((90, 112, 112)) * 0.1
    images += labels[:, None, None] * 0.4
    hot = np.eye(10)[labels]
    savemat(
        "digits.mat", {"X_train": images[:75], "Y_train": hot[:75], "X_test": images[75:], "Y_test": hot[75:]}
    )
    from PIL import Image

    Image.fromarray((images[2] * 255).astype(np.uint8)).save("two.png")

    def attn(*arguments):
        return shell(*ATTN, *arguments, env=environment).stdout

    assert "[attn-example]" in attn("plugins")
    parts = {"encoder": "patches", "attention": "cosine", "decoder": "elman"}
    attn("train", *flags(data="digits.mat", width=32, epochs=10, lr=0.01, out="mine", **parts))
    assert attn("caption", "two.png", "--model", "mine") == "two.png\ttwo\n"
    for target in "encoder.py:Patches", "attention.py:Cosine", "decoder.py:Elman", "dataset.py:MatDigits":
        check_plugin(f"{EXAMPLE}/attn_example/{target}", data="digits.mat")

    with pytest.raises(AssertionError, match="Install the package attn-example"):
        shell(*ATTN, "caption", "two.png", "--model", "mine")


def test_the_tutorial_runs_as_written(attn):
    page = (ROOT / "docs/plugins.md").read_text().partition("## Package it")[0]
    Path("sharp.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    commands = re.findall(r"^attn (.*)", page, re.MULTILINE)
    assert len(commands) == 3
    for command in commands:
        shorter = ["--epochs=1", "-odataset.train=40", "--width=32"] * command.startswith("train")
        discovery._handed_over.clear()
        result = attn(*shlex.split(command), *shorter)
    assert "Pointing" in result.stdout


def test_a_saved_run_never_imports_code(attn, photos):
    source = (EXAMPLE / "attn_example/attention.py").read_text() + "\nopen('imported', 'w').close()\n"
    Path("mine.py").write_text(source)
    attn("train", "--attention=mine.py:Cosine", *flags(data=photos, out="run", **TINY))
    discovery._handed_over.clear()
    Path("imported").unlink()
    assert "--plugin path/to/file.py:Cosine" in attn("caption", photos, "--model=run", status=1).stderr
    for name in "model.json", "config.json":
        Path("run", name).write_text(Path("run", name).read_text().replace('"Cosine"', '"mine.py:Cosine"'))
    Path("run/result.json").unlink()
    for command in f"caption '{photos}' --model run", "train --resume run", "train --config run/config.json":
        attn(*shlex.split(command), status=1)
    assert not Path("imported").exists()
    Path("run/model.json").write_text(Path("run/model.json").read_text().replace("mine.py:", ""))
    assert attn("caption", photos / "0.png", "--model=run", "--plugin=mine.py:Cosine").stdout


def test_a_broken_plugin_fails_only_when_chosen(attn, install, photos):
    install("shaky", "[attncli.attentions]\nshaky = gone:Shaky\n[attncli.datasets]\nshaky = gone:Shaky\n")
    install("garbled", "[attncli.attentions\n???")
    assert "soft" in attn("plugins").stdout
    attn("train", *flags(data=photos, **TINY))
    assert "package shaky is broken" in attn("train", "--attention=shaky", status=1).stderr


def test_two_plugins_with_one_name(attn, install, run, photos):
    install("rival", "[attncli.attentions]\nsoft = attn_plugins.attention.none:MeanFeature\n")
    assert attn("plugins").stdout.count("name clash") == 2
    assert "--attention rival:soft" in attn("train", status=1).stderr
    attn("train", "--attention=rival:soft", *flags(data=photos, out="theirs", **TINY))
    assert json.loads(Path("theirs/model.json").read_text())["attention"]["package"] == "rival"
    attn("caption", photos / "0.png", "--model", run)


def test_descriptions_match_the_classes():
    for plugin in registry.installed():
        text, options = describe(plugin)
        assert text and [name for name, _, _ in options] == list(declared(plugin.load()))


def test_plugins_import_only_the_api():
    for file in [*ROOT.glob("plugins/**/*.py"), *EXAMPLE.rglob("*.py")]:
        assert set(re.findall(r"(?:from|import) (attncli\S*)", file.read_text())) <= {"attncli.api"}, file


class Plain(Attention):
    def forward(self, query, memory):
        weights = (query @ memory.mT / 7).softmax(-1)
        return Attended(weights @ memory, weights)


class Transposed(Plain):
    def forward(self, query, memory):
        context, weights, *_ = super().forward(query, memory)
        return Attended(context, weights.mT)


class Leaky(Plain):
    def forward(self, query, memory):
        return super().forward(query + query.mean(1, keepdim=True), memory)


class Syncing(Plain):
    def forward(self, query, memory):
        return super().forward(query if query.abs().max() < 1e9 else -query, memory)


class Square(Plain):
    def prepare(self, features):
        return features.reshape(len(features), features.size(1) ** 2, self.width)


class Idle(Plain):
    def __init__(self, width):
        super().__init__(width)
        self.unused = torch.nn.Linear(1, 1)


class Unsaved(Plain):
    def __init__(self, width):
        super().__init__(width)
        self.mix = torch.randn(width, width)

    def forward(self, query, memory):
        return super().forward(query @ self.mix, memory)


class Copying(Plain):
    def forward(self, query, memory):
        return super().forward(query + torch.zeros(self.width).to(query.device), memory)


class Literal(Plain):
    def forward(self, query, memory):
        return super().forward(query * query.new_tensor([0.5]), memory)


class Indexing(Plain):
    def forward(self, query, memory):
        return super().forward(query[..., torch.arange(self.width)], memory)


class Narrow(Plain):
    def forward(self, query, memory):
        context, weights, *_ = super().forward(query, memory)
        return Attended(context[..., :5], weights)


class Mismatched(Plain):
    def forward(self, query, memory):
        return super().forward(query @ memory, memory)


class MismatchedInTraining(Plain):
    def forward(self, query, memory):
        return super().forward(query @ memory if self.training else query, memory)


class MismatchedLater(GRU):
    def step(self, x, t, memory, state):
        return super().step(x @ x if t and not self.training else x, t, memory, state)


class Inattentive(GRU):
    def __init__(self, width, attention):
        super().__init__(width, attention)
        self.attention.requires_grad_(False)

    def step(self, x, t, memory, state):
        cells = memory[0]
        weights = (state[0] @ cells.mT).softmax(-1)
        read = Attended(weights @ cells, weights)
        state = (*self.cell(x + self.from_context(read.context), state[:1]), *state[1:])
        return torch.cat([state[0], read.context], -1), state, [read]


class Hasty(GRU):
    def forward(self, x, features, lanes):
        return super().forward(x * 2, features, lanes)


class Forgetful(GRU):
    def step(self, x, t, memory, state):
        hidden, _, reads = super().step(x, t, memory, state)
        return hidden, state, reads


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (Transposed, "shapes.*Return context"),
        (Leaky, "no leak.*Never mix"),
        (Syncing, r"no host sync.*\.item\(\)"),
        (Copying, r"no host sync.*tensor is copied from the host.*torch.zeros\(self.width\).*buffer"),
        (Literal, "no host sync.*tensor is copied from the host.*new_tensor"),
        (Indexing, "no host sync.*index is copied from the host.*torch.arange"),
        (Narrow, r"shapes.*context is \[2, 3, 5\], not \[2, 3, 48\]"),
        (Square, "non-square grid.*Take h and w"),
        (Idle, "gradients.*unused.weight"),
        (Unsaved, "save and load.*buffer"),
        (Hasty, "stepwise equals parallel.*must give what"),
        (Forgetful, "uses its state.*Return the new state"),
    ],
)
def test_checks_catch_faults_and_say_how_to_mend_them(plugin, message):
    with pytest.raises(AssertionError, match=message):
        check_plugin(plugin)


@pytest.mark.parametrize("plugin", [Mismatched, MismatchedInTraining, MismatchedLater])
def test_a_crash_gets_its_line_and_cause_and_no_other_advice(plugin):
    source, first = inspect.getsourcelines(plugin)
    place = f"At test_plugins.py:{first + len(source) - 1}, in \\w+: `{re.escape(source[-1].strip())}`"
    with pytest.raises(AssertionError) as failure:
        check_plugin(plugin)
    for fault in str(failure.value).splitlines():
        assert re.fullmatch(rf"shapes, with \w+: RuntimeError: Expected size .*\. {place}\.", fault)


def test_a_decoder_that_never_calls_its_attention_is_warned_of(attn):
    assert "never calls its attention" in attn("plugins", "--check", f"{__file__}:Inattentive").stderr
    assert not attn("plugins", "--check", "gru").stderr


def test_check_command(attn):
    assert "FAIL" not in attn("plugins", "--check", f"{__file__}:Plain").stdout
    assert "FAIL  no leak" in attn("plugins", "--check", f"{__file__}:Leaky", status=1).stdout


def test_the_manuals_attention_remembers(attn, photos):
    class Forgetful(GRU):
        carries_state = False

    attn("plugins", "--check", restless := manuals_plugin("restless.py"))
    run = attncli.train(data=photos, attention=restless, decoder="transformer", scst_epochs=1, **TINY)
    caption = attncli.load(run).caption(photos / "0.png")
    assert len(caption.maps()) == len(caption.words) > 0
    with pytest.raises(attncli.UserError, match="'Restless' remembers.*'Forgetful' carries no such state"):
        attncli.train(data=photos, attention=restless, decoder=Forgetful, **TINY)


def test_the_manuals_encoder_reads_features(attn, photos):
    for number in range(60):
        np.savez(photos / f"{number}.npz", grid=np.tile(np.eye(8)[number % 3], (2, 3, 1)))
    attn("plugins", "--check", stored := manuals_plugin("stored.py"), "--data", photos / "0.npz")
    run = attncli.train(data=photos, **TINY | {"encoder": stored, "options": {}, "epochs": 12})
    caption = attncli.load(run).caption(photos / "1.png")
    assert caption.words[-1] == "green" and caption.maps().shape == (4, 8, 12)


def test_a_released_plugins_own_names_are_still_its_own():
    class Stepping(Attention):
        def __init__(self, width):
            super().__init__(width)
            self.start, self.step = torch.nn.Linear(width, width), torch.nn.Linear(width, width)

        def forward(self, query, cells):
            weights = (self.step(query) @ self.start(cells).mT).softmax(-1)
            return Attended(weights @ cells, weights)

    class Flagged(GRU):
        pretrained = True

    check_plugin(Stepping)
    check_plugin(Flagged)
