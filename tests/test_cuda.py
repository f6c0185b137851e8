"""These need a GPU, but no network and no data files."""

import copy

import pytest
import torch

import attncli
from attncli.base.devices import Runtime
from attncli.model.packed import PackedCaptions
from attncli.search.searcher import Searcher
from attncli.search.settings import SearchSettings
from attncli.training.learner import Learner
from attncli.training.objective import Objective
from helpers import CPU, PAIRS, TINY, captioner, frozen_settings

pytestmark = pytest.mark.cuda
every_pair = pytest.mark.parametrize(("attention", "decoder"), PAIRS)
CAPTIONS = [[[3, 4, 5], [6]], [[7, 3], [4, 4]]]


def losses_and_captions(model, runtime, features):
    model, features = copy.deepcopy(model).place(runtime), runtime.put(features)
    learner, search = (
        Learner(Objective(model), runtime),
        Searcher([model], SearchSettings(max_length=5), runtime),
    )
    learner.objective.eval()  # nothing random
    losses, captions = [], []
    for step in range(4):  # two shapes, each replayed on new values
        text = PackedCaptions.padded(CAPTIONS, 4 + step % 2)
        losses.append(learner.step(features * (step + 1), text, 0.1, 1e-3, step).item())
        captions.append([best.ids for (best,) in search([features * (step + 1)])])
    return losses, captions


@every_pair
@pytest.mark.parametrize("compile", [False, True])
def test_agrees_with_the_cpu(attention, decoder, compile):
    model, features = captioner(attention, decoder), torch.randn(2, 2, 3, 8)
    expected = losses_and_captions(model, CPU, features)
    losses, captions = losses_and_captions(model, Runtime.choose("cuda", "full", compile), features)
    assert losses == pytest.approx(expected[0], rel=2e-3) and captions == expected[1]


@every_pair
def test_a_step_never_waits_for_the_gpu(attention, decoder):
    runtime = Runtime.choose("cuda", "mixed")
    learner, features = (
        Learner(Objective(captioner(attention, decoder).place(runtime)), runtime),
        torch.randn(2, 2, 3, 8),
    )
    learner.objective.train()
    learner.step(runtime.put(features), PackedCaptions.tight(CAPTIONS), 0.1, 1e-3, 0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = learner.step(runtime.put(features), PackedCaptions.tight(CAPTIONS), 0.1, 1e-3, 1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


def test_float16_trains_with_scaling():
    runtime = Runtime(torch.device("cuda", 0), torch.float16)
    learner, features = (
        Learner(Objective(captioner().place(runtime)), runtime),
        torch.randn(2, 2, 3, 8).cuda(),
    )
    losses = [
        learner.step(features, PackedCaptions.tight(CAPTIONS), 0.1, 1e-2, step).item() for step in range(40)
    ]
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("features", ["held", "streamed", "learnt"])
def test_a_gpus_model_opens_on_the_cpu(features, compile, photos, tmp_path, monkeypatch):
    if features == "streamed":
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (0, 0))
    settings = TINY if features == "learnt" else frozen_settings(tmp_path)
    settings = settings | {"device": "cuda", "precision": "mixed", "epochs": 12, "scst_epochs": 1}
    run = attncli.train(data=photos, compile=compile, **settings)
    on_cpu, on_gpu = attncli.load(run, device="cpu"), attncli.load(run, device="cuda", compile=compile)
    assert [c.text for c in on_cpu.caption(photos)] == [c.text for c in on_gpu.caption(photos)]
    assert on_cpu.evaluate("val")["exact_match"] == 100
