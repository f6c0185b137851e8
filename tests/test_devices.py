"""Choosing a device and living within it, with torch's answers about the hardware made up."""

import os
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest
import torch
from PIL import Image

from attncli import UserError
from attncli.base.devices import Runtime
from attncli.base.prefetch import prefetch
from attncli.features.extractor import FeatureExtractor
from attncli.model.packed import PackedCaptions
from attncli.training.learner import Learner
from attncli.training.objective import Objective
from helpers import CPU, TINY, TORCHRUN, captioner, flags


@pytest.fixture
def old_gpu(monkeypatch):
    def ones(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GTX 1080")
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones)


def test_a_gpu_without_kernels(old_gpu, capsys):
    assert Runtime.choose("auto") == CPU
    assert "no kernels for the GTX 1080" in capsys.readouterr().err
    with pytest.raises(UserError, match="no kernels for the GTX 1080"):
        Runtime.choose("cuda")


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_more_processes_than_gpus(device, old_gpu, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(UserError, match="2 processes.*1 GPU.*--nproc-per-node 1"):
        Runtime.choose(device)


def test_windows_is_told_that_pypi_has_no_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    with monkeypatch.context() as windows, pytest.raises(UserError, match="Windows.*PyPI.*pytorch.org"):
        windows.setattr(sys, "platform", "win32")
        Runtime.choose("cuda")


def test_mps_is_taken_only_when_asked_for(attn, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    assert "no Apple GPU" in attn("train", "--device", "mps", status=1).stderr
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("mps"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    assert Runtime.choose("mps", "mixed") == Runtime(torch.device("mps", 0), torch.float32)
    assert Runtime.choose("auto") == CPU


def test_tf32_is_off_within_a_pass_and_the_callers_after_it(request):
    operations = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
    callers = ["tf32", "tf32", "ieee"]  # a mixture that `allow_tf32` refuses to describe
    for operation, precision in zip(operations, callers, strict=True):
        request.addfinalizer(partial(setattr, operation, "fp32_precision", operation.fp32_precision))
        operation.fp32_precision = precision
    with Runtime(torch.device("cuda")).compute():
        assert [operation.fp32_precision for operation in operations] == ["ieee"] * 3
    assert [operation.fp32_precision for operation in operations] == callers


def extractor_with_room_for(pictures):
    def allocate(_, inputs):
        if len(inputs[0]) > pictures:
            raise torch.OutOfMemoryError("CUDA out of memory")

    vision = captioner().vision
    vision.register_forward_pre_hook(allocate)
    return FeatureExtractor(vision, CPU)


def test_the_encoders_batch_is_halved_until_it_fits():
    pictures = [Image.new("RGB", (8, 8), (20 * shade, 0, 0)) for shade in range(10)]
    extractor = extractor_with_room_for(3)
    features = torch.stack(list(extractor.each(pictures)))
    assert extractor.batch_size == 2
    alone = [next(extractor.each([picture])) for picture in pictures]
    torch.testing.assert_close(features, torch.stack(alone))
    with pytest.raises(torch.OutOfMemoryError):
        list(extractor_with_room_for(0).each(pictures))


def test_the_loss_scale_is_resumed():
    half = Runtime(CPU.device, torch.float16)

    def resumed(state, runtime=half):
        learner = Learner(Objective(captioner()), runtime)
        learner.restore(state)
        return learner.state()

    learner = Learner(Objective(captioner()), half)
    for step, scale in enumerate([1e9, 1e-6]):  # the first overflows
        learner.step(torch.randn(1, 2, 2, 8), PackedCaptions.tight([[[3]]]), scale, 1e-3, step)
    state = resumed(learner.state())
    assert (state["scaler/scale"], state["scaler/_growth_tracker"]) == (2**15, 1)
    in_float32 = resumed(state, CPU)
    assert "scaler/scale" not in in_float32 and resumed(in_float32)["scaler/scale"] == 2**16


def test_under_torchrun_each_process_loads_with_its_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    four_at_once = threading.Barrier(4, timeout=30)
    assert sorted(prefetch(lambda _: four_at_once.wait(), range(4))) == [0, 1, 2, 3]


ONE_RANK_FAILS = """
import os, threading
import torch.distributed
from attncli import UserError
from attncli.training.learner import Learner

def fail(*_, **__):
    raise UserError("The second rank is unwell.")

if os.environ["RANK"] == "1":
    Learner.step = fail
torch.distributed.destroy_process_group = threading.Event().wait  # as NCCL's does while others are in a step
import attncli.__main__
"""


def test_one_failing_rank_ends_all_with_its_error(photos):
    Path("fails.py").write_text(ONE_RANK_FAILS)
    command = [*TORCHRUN, "fails.py", "train", *flags(data=photos, **TINY)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode and "Error: The second rank is unwell." in result.stderr
