"""Every attention with every decoder."""

import pytest
import torch

from attncli import registry
from attncli.data.batches import Text
from attncli.model.decoding import Decoding
from attncli.model.search import Searcher, search
from attncli.testing.pairs import check_pair
from attncli.training.learner import Learner
from attncli.training.objective import Objective
from helpers import CPU, PAIRS, network

pytestmark = pytest.mark.parametrize(("attention", "decoder"), PAIRS)


def test_passes_the_checks(attention, decoder):
    faults = dict(check_pair(registry.choose("attention", attention), registry.choose("decoder", decoder)))
    assert len(faults) == 9 and not any(faults.values()), faults


def scenes(n):
    """One cell of six holds one of four things, and the caption's second word names it."""
    things = torch.randint(4, (n,))
    cells = torch.randn(n, 6, 8) * 0.1
    cells[range(n), torch.randint(6, (n,)), things] += 3
    return cells.view(n, 2, 3, 8), [[[3, 4 + thing]] for thing in things.tolist()]


def test_learns_to_look(attention, decoder):
    # A window is placed before it looks, so it must be wide enough to find a thing that is anywhere.
    model = network(attention, decoder, options={"radius": 0.8} if attention == "local" else {})
    learner = Learner(model, CPU)
    learner.objective.train()
    for step in range(150):
        features, captions = scenes(32)
        learner.step(features, Text.of(captions), 1 / 96, 0.005 * (1 - step / 150), step)
    features, captions = scenes(100)
    found = Searcher([model.captioner], Decoding(max_length=4), CPU)([features])
    assert sum(best.ids == truth for (best,), (truth,) in zip(found, captions, strict=True)) >= 95


def test_traces_with_no_graph_break(attention, decoder):
    torch.compiler.reset()
    model, features, text = (
        network(attention, decoder),
        torch.randn(2, 2, 3, 8),
        Text.of([[[3]], [[4]]], (1, 2)),
    )
    loss = torch.compile(Objective(model).train(), fullgraph=True, backend="eager")(features, text)
    assert loss.isfinite()
    arguments = [model.captioner.eval()], [features], Decoding(max_length=1, no_repeat=1), None, False
    assert torch.equal(
        torch.compile(search, fullgraph=True, backend="eager")(*arguments)[0], search(*arguments)[0]
    )
