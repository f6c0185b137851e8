"""Kills, full disks and divergence lose nothing."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from PIL import Image

import attncli
from attncli import UserError
from attncli.features.cache import FeatureCache
from attncli.training.learner import Learner
from attncli.training.validation import Validator
from helpers import (
    TINY,
    TORCHRUN,
    Frozen,
    at_step,
    flags,
    frozen_settings,
    same_weights,
    shell,
    stopped_run,
    weights,
)

# `attn`, saving after every step so that a kill is likely to land in a save.
EAGER = [
    sys.executable,
    "-c",
    "import attncli.training.loop as l; l.SAVE_SECONDS = 0; import attncli.__main__",
]


def test_real_kills_at_random_moments(photos):
    settings = TINY | {"data": photos, "attention": "hard", "epochs": 8, "scst_epochs": 2, "patience": 20}
    dice, state = random.Random(0), Path("killed/resume.safetensors")
    arguments = flags(out="killed", **settings)
    for number in signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGKILL:
        before = state.exists() and state.stat().st_mtime_ns
        process = subprocess.Popen([*EAGER, "train", *arguments], stderr=subprocess.PIPE, text=True)
        while (state.exists() and state.stat().st_mtime_ns) == before and process.poll() is None:
            time.sleep(0.005)
        time.sleep(dice.uniform(0, 0.1))
        process.send_signal(number)
        message = process.communicate()[1]
        assert process.returncode == (-9 if number == signal.SIGKILL else 130), message
        assert number == signal.SIGKILL or "Stopped and saved" in message
        if Path("killed/model.safetensors").exists():
            attncli.load("killed")
        arguments = ["--resume", "killed"]
    resumed, whole = attncli.train(resume="killed"), attncli.train(**settings)
    assert same_weights(resumed, whole)
    assert [r["cider"] for r in resumed.history] == [r["cider"] for r in whole.history]


@pytest.mark.parametrize("count", [1, 12, 17, 30])
def test_resume_from_any_phase(count, photos, tmp_path, monkeypatch):
    settings = frozen_settings(tmp_path) | {"data": photos, "scst_epochs": 2, "decoder": "transformer"}
    stopped_run(monkeypatch, count, **settings)
    assert same_weights(attncli.train(resume="stopped"), attncli.train(**settings))


@pytest.mark.parametrize("part", ["captions", "pictures"])
def test_resume_refuses_changed_data(part, photos, monkeypatch):
    stopped_run(monkeypatch, 3, data=photos, **TINY)
    if part == "captions":
        (photos / "captions.csv").write_text((photos / "captions.csv").read_text().replace("red", "pink"))
    else:
        Image.new("RGB", (9, 9)).save(photos / "5.png")
    with pytest.raises(UserError, match=f"{part} changed"):
        attncli.train(resume="stopped")


def test_resume_follows_moved_data(photos, monkeypatch):
    stopped_run(monkeypatch, 3, data=photos, **TINY)
    assert attncli.train(resume="stopped", data=photos.rename("moved")).finished


def test_resume_without_its_state_keeps_the_model(photos, monkeypatch):
    stopped_run(monkeypatch, 20, data=photos, **TINY)
    Path("stopped/resume.safetensors").unlink()
    before = Path("stopped/model.safetensors").read_bytes()
    with pytest.raises(UserError, match="--config stopped --init-from stopped"):
        attncli.train(resume="stopped")
    assert attncli.train(config="stopped", init_from="stopped").finished
    assert Path("stopped/model.safetensors").read_bytes() == before


@pytest.mark.parametrize("count", [3, 20])
@pytest.mark.parametrize("fine_tune", [False, True])
def test_resume_needs_no_parent(count, fine_tune, photos, tmp_path, monkeypatch):
    parent = attncli.train(data=photos, fine_tune=True, **frozen_settings(tmp_path))
    settings = {"data": photos, "init_from": parent, "epochs": 2, "fine_tune": fine_tune, "precision": "full"}
    whole = attncli.train(**settings)
    stopped_run(monkeypatch, count, **settings)
    shutil.rmtree(parent)
    (tmp_path / "frozen.safetensors").unlink()
    assert same_weights(attncli.train(resume="stopped"), whole)


def test_an_error_in_the_first_validation_costs_no_step(photos, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Validator, "caption", lambda *_: 1 / 0)
        attncli.train(data=photos, out="failed", **TINY | {"epochs": 1})
    whole = attncli.train(data=photos, **TINY | {"epochs": 1})
    monkeypatch.setattr(Learner, "step", lambda *_, **__: pytest.fail("trained again"))
    assert same_weights(attncli.train(resume="failed"), whole)


def test_a_full_disk_keeps_the_last_model(photos, monkeypatch):
    def fill_disk(_):
        kept.update(weights("full"))
        monkeypatch.setattr(os, "fsync", no_space)

    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    kept, fsync = {}, os.fsync
    at_step(monkeypatch, 20, fill_disk)
    with pytest.raises(UserError, match="No space left"):
        attncli.train(data=photos, out="full", **TINY)
    assert all(torch.equal(kept[name], tensor) for name, tensor in weights("full").items())
    assert not list(Path("full").glob(".*"))
    monkeypatch.setattr(os, "fsync", fsync)
    assert same_weights(attncli.train(resume="full"), attncli.train(data=photos, **TINY))


def test_the_cache_continues_where_it_stopped(photos, tmp_path, monkeypatch):
    add, calls = FeatureCache.add, iter(range(10**6))

    def add_thirty(*arguments):
        if next(calls) == 30:
            raise KeyboardInterrupt
        add(*arguments)

    monkeypatch.setattr(FeatureCache, "add", add_thirty)
    with pytest.raises(KeyboardInterrupt):
        attncli.train(data=photos, out="early", **frozen_settings(tmp_path))
    Frozen.seen = 0
    assert attncli.train(resume="early").finished
    assert Frozen.seen - 1 == len(list((tmp_path / ".cache").rglob("*.f16"))) - 30


def test_a_non_finite_loss_never_replaces_a_good_model(photos, monkeypatch):
    at_step(monkeypatch, 20, lambda learner: learner.objective.model.language.embedding.data.fill_(torch.nan))
    with pytest.raises(UserError, match="lower --lr"):
        attncli.train(data=photos, out="diverged", **TINY)
    assert all(tensor.isfinite().all() for tensor in weights("diverged").values())


def test_two_processes_match_one_and_resume(photos, tmp_path, monkeypatch):
    encoder = f"{Path(__file__).parent}/helpers.py:Frozen"
    settings = frozen_settings(tmp_path) | {"encoder": encoder, "data": photos, "batch_size": 5}
    settings |= {"dropout": 0, "feature_dropout": 0, "attention": "none", "lr": 0.002}
    settings["options"]["decoder.blind_start"] = 0  # nothing random, as each rank has its own numbers
    torchrun = [*TORCHRUN, "-m", "attncli", "train"]
    assert shell(*torchrun, *flags(out="two", **settings)).stderr.count("Epoch 1/2") == 1
    stopped_run(monkeypatch, 4, **settings)
    shell(*torchrun, "--resume=stopped", f"--plugin={encoder}")
    one = attncli.train(**settings)
    for other in "two", "stopped":
        torch.testing.assert_close(weights(other), weights(one), atol=2e-4, rtol=0)
    assert attncli.Run(Path("two")).history[-1]["images"] == one.history[-1]["images"]
