"""`--compile`, on the CPU. Only the first test pays for generating code; the others run the traced graph."""

import copy

import pytest
import torch

import attncli
from attncli.base.devices import Runtime
from attncli.model.packed import PackedCaptions
from attncli.search.searcher import Searcher
from attncli.search.settings import SearchSettings
from attncli.training import phases
from attncli.training.learner import Learner
from attncli.training.objective import Objective
from helpers import CPU, TINY, captioner, stopped_run, weights

COMPILED = Runtime(CPU.device, compile=True)


@pytest.fixture
def graphs():
    """Those that are traced during the test."""
    traced = []
    torch.compiler.reset()
    with torch.compiler.set_stance(force_backend=lambda graph, _: traced.append(graph) or graph):
        yield traced


def losses(model, runtime, batch_sizes):
    learner, found = Learner(Objective(copy.deepcopy(model)).eval(), runtime), []
    for step, size in enumerate(batch_sizes):
        features, captions = torch.ones(size, 1, 2, 8).cumsum(2), PackedCaptions.padded([[[3]]] * size)
        found.append(learner.step(features, captions, 1 / (step + 1), 0.01, step).item())
    return found


def test_generated_code_learns_the_same():
    model = captioner("global", width=8)
    assert losses(model, COMPILED, [2] * 4) == pytest.approx(losses(model, CPU, [2] * 4), rel=1e-4)


def test_shapes_beyond_eight_run_uncompiled(graphs):
    model, sizes = captioner("none"), [*range(1, 11), 1]
    assert losses(model, COMPILED, sizes) == pytest.approx(losses(model, CPU, sizes))
    assert len(graphs) == 8


def test_a_search_says_the_same_and_is_not_compiled_for_each_word(graphs):
    model, how = captioner("global", "transformer"), SearchSettings(min_length=10, max_length=10)
    features = [torch.randn(2, 2, 3, 8)]
    assert Searcher([model], how, COMPILED)(features) == Searcher([model], how, CPU)(features)
    assert 1 <= len(graphs) <= 3


@pytest.mark.parametrize("began_compiled", [True, False])
def test_a_run_resumes_with_or_without_it(began_compiled, graphs, photos, monkeypatch):
    monkeypatch.setattr(phases, "_COMPILED_STEPS", 6)  # just more than these captions take
    settings = TINY | {"data": photos, "epochs": 1, "attention": "none", "lr": 0.002}
    settings |= {"dropout": 0, "batch_size": 24}  # padding would change the random numbers
    stopped_run(monkeypatch, 1, compile=began_compiled, **settings)
    assert len(graphs) == began_compiled
    graphs.clear()
    resumed = attncli.train(resume="stopped", **{} if began_compiled else {"compile": True})
    assert bool(graphs) != began_compiled
    torch.testing.assert_close(weights(resumed), weights(attncli.train(**settings)), atol=2e-4, rtol=0)


def test_a_missing_compiler_gets_a_message():
    def no_compiler(*_):
        raise RuntimeError("No working C++ compiler")

    stance = torch.compiler.set_stance(force_backend=no_compiler)
    with stance, pytest.raises(attncli.UserError, match="(?s)No working C.*Drop --compile"):
        losses(captioner("none"), COMPILED, [1])
