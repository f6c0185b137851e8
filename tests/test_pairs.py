"""Every attention with every decoder."""

import numpy as np
import pytest
import torch

from attncli import registry
from attncli.model.packed import PackedCaptions
from attncli.model.reading import read
from attncli.search.loop import search
from attncli.search.searcher import Searcher
from attncli.search.settings import SearchSettings
from attncli.search.vocabulary import TokenFacts
from attncli.testing.pairs import check_pair
from attncli.training.learner import Learner
from attncli.training.objective import Objective
from helpers import CPU, PAIRS, captioner

pytestmark = pytest.mark.parametrize(("attention", "decoder"), PAIRS)


def test_passes_the_checks(attention, decoder):
    faults = dict(check_pair(registry.choose("attention", attention), registry.choose("decoder", decoder)))
    assert len(faults) == 9 and not any(faults.values()), faults


def scenes(n):
    """Each of six cells holds one of four things, and the caption's second word names the marked one."""
    things, marked = torch.randint(4, (n, 6)), torch.randint(6, (n,))
    cells = torch.randn(n, 6, 8) * 0.1 + 3 * torch.nn.functional.one_hot(things, 8)
    cells[range(n), marked, 7] += 3
    return cells.view(n, 2, 3, 8), [[3, 4 + thing] for thing in things[range(n), marked].tolist()], marked


def test_learns_to_look(attention, decoder):
    model = captioner(attention, decoder)
    learner = Learner(Objective(model).train(), CPU)
    for step in range(150):
        features, captions, _ = scenes(32)
        packed = PackedCaptions.tight([[caption] for caption in captions])
        learner.step(features, packed, 1 / 96, 0.005 * (1 - step / 150), step)

    features, captions, marked = scenes(500)
    found = Searcher([model], SearchSettings(max_length=4), CPU)([features])
    right = 100 * np.mean([best.ids == truth for (best,), truth in zip(found, captions, strict=True)])
    maps = np.stack([reading.attention[1, -1].mean(0) for reading in read(model, features, captions, CPU)])
    on_the_mark = 100 * (maps.reshape(-1, 6).argmax(1) == marked.numpy()).mean()
    if attention == "none":
        assert right < 80 and on_the_mark < 30
    else:  # chance is 17; one of the four things can be told by not finding any other, which costs 25
        assert right >= 95 and on_the_mark >= 65


def test_traces_with_no_graph_break(attention, decoder):
    torch.compiler.reset()
    model, features, text = (
        captioner(attention, decoder),
        torch.randn(2, 2, 3, 8),
        PackedCaptions.padded([[[3]], [[4]]]),
    )
    loss = torch.compile(Objective(model).train(), fullgraph=True, backend="eager")(features, text)
    assert loss.isfinite()
    arguments = (
        [model.eval()],
        [features],
        SearchSettings(max_length=1, no_repeat=1),
        TokenFacts.of(model, SearchSettings(), CPU.device),
        None,
        False,
    )
    assert torch.equal(
        torch.compile(search, fullgraph=True, backend="eager")(*arguments)[0], search(*arguments)[0]
    )
