"""What makes each mechanism itself."""

import pytest
import torch

from attn_plugins.attention._additive import _Score
from attncli import registry
from attncli.data.batches import make_rows, plan_epoch
from attncli.model import reading
from attncli.model.packed import PackedCaptions
from attncli.testing import check_plugin
from attncli.text.vocabulary import PAD
from attncli.training.learner import Learner
from attncli.training.objective import Objective, _SmoothedLoss
from helpers import CPU, captioner

CAPTIONS = [[[3, 4, 5, 6], [4]], [[5, 6]]]


def read(name, features, training=False, **options):
    attention = registry.choose("attention", name, options).build(16).train(training)
    return attention(torch.randn(len(features), 5, 16), attention.prepare(features))


@pytest.mark.parametrize(
    ("name", "options"),
    [("global", {"score": "dot"}), ("global", {"score": "concat"}), ("local", {"score": "concat"}),
     ("bahdanau", {"gate": False, "doubly_stochastic": 1})],
)  # fmt: skip
def test_options_compose(name, options):
    check_plugin(name, **options)


@pytest.mark.parametrize("piece", [1, 10**6])
def test_additive_score_is_the_papers(piece, monkeypatch):
    monkeypatch.setattr("attn_plugins.attention._additive._PIECE", piece)
    query, keys, v = (
        torch.randn(s, dtype=torch.float64, requires_grad=True) for s in [(2, 3, 4), (2, 5, 4), (4,)]
    )
    papers = ((query[:, :, None] + keys[:, None]).tanh() @ v).softmax(-1)
    assert torch.allclose(_Score.apply(2 * query, 2 * keys, 2 * v).softmax(-1), papers)
    assert torch.autograd.gradcheck(_Score.apply, (query, keys, v, True))


def test_smoothed_loss_is_cross_entropy():
    logits, targets, scale = torch.randn(9, 7, requires_grad=True), torch.randint(7, (9,)), torch.randn(9)
    ours = _SmoothedLoss.apply(logits, targets, 0.1)[0]
    theirs = torch.nn.functional.cross_entropy(logits, targets, label_smoothing=0.1, reduction="none")
    assert torch.allclose(ours, theirs)
    assert torch.allclose(
        *(torch.autograd.grad(loss @ scale, logits)[0] for loss in (ours, theirs)), atol=1e-6
    )


def test_hard_reads_one_cell_at_test_time():
    features = torch.randn(1, 3, 4, 16)
    result = read("hard", features)
    assert ((result.weights > 0).sum(-1) == 1).all()
    assert torch.equal(result.context[0], features.view(12, 16)[result.weights[0].argmax(-1)])


def test_hard_learns_where_to_look_by_reinforce_alone():
    model = captioner("hard", options={"expectation": 0, "reinforce": 1})
    model.language.decoder.initial.requires_grad_(False).weight.zero_()  # so the cell is all that it sees
    learner = Learner(Objective(model), CPU)
    learner.objective.train()
    for step in range(200):
        things, places, cells = torch.randint(4, (64,)), torch.randint(6, (64,)), torch.zeros(64, 6, 8)
        cells[range(64), places, things] = 3
        captions = [[3 + thing] for thing in things.tolist()]
        learner.step(
            cells.view(64, 2, 3, 8), PackedCaptions.tight([[c] for c in captions]), 1 / 128, 0.005, step
        )
    peaks = torch.tensor(
        [r.attention[0].argmax() for r in reading.read(model, cells.view(64, 2, 3, 8), captions, CPU)]
    )
    assert (peaks == places).float().mean() > 0.95


def test_local_window_is_a_rectangle():
    for weights in read("local", torch.randn(4, 9, 13, 16), radius=0.15).weights.view(-1, 9, 13):
        rows, columns = weights.nonzero().T
        assert len(rows) == (rows.max() - rows.min() + 1) * (columns.max() - columns.min() + 1) <= 3 * 4


def test_adaptive_leaves_a_share_to_the_sentinel():
    assert (read("adaptive", torch.randn(2, 2, 2, 16)).weights.sum(-1) < 0.999).all()


def test_padding_changes_no_loss():
    objective = Objective(captioner(options={"doubly_stochastic": 1.0}), 0.1).eval()
    features = torch.randn(2, 2, 3, 8)
    one_by_one = sum(
        objective(f[None], PackedCaptions.tight([[c]]))
        for f, cs in zip(features, CAPTIONS, strict=True)
        for c in cs
    )
    for packed in PackedCaptions.tight(CAPTIONS), PackedCaptions.padded(CAPTIONS, 12):
        assert objective(features, packed).item() == pytest.approx(one_by_one.item(), rel=1e-5)


def test_doubly_stochastic_penalty():
    model, features, text = (
        captioner(options={"doubly_stochastic": 2.0}),
        torch.randn(1, 2, 3, 8),
        PackedCaptions.tight([[[3, 4]]]),
    )
    totals = model(features, text)[1][0].weights.sum(1)
    with_penalty = Objective(model)(features, text)
    model.language.decoder.attention.coverage = 0
    assert torch.isclose(with_penalty - Objective(model)(features, text), 2 * (1 - totals).square().sum())


def test_scheduled_sampling_feeds_the_models_last_guess():
    model, features, text = captioner(), torch.randn(1, 2, 3, 8), PackedCaptions.tight([[[3, 4, 5]]])
    model.language.bias.data[PAD] = -100
    guesses = model(features, text)[0].argmax(-1)
    words = Objective(model)._with_guesses(features, text, torch.tensor(1.0)).tokens[0]
    assert words.tolist() == [text.tokens[0, 0], *guesses[:-1]]


def test_batches_hold_every_caption_once_with_little_padding():
    lengths = torch.randn(600, 5).mul(0.33).add(2.33).exp().long().tolist()  # about Flickr8k's
    rows = make_rows([[3] * n for n in image] for image in [*lengths, [5] * 20])
    texts = [PackedCaptions.tight([row.captions for row in batch]) for batch in plan_epoch(rows, 20, 0, 0)]
    real = sum(len(text.real) for text in texts)
    assert real == sum(n + 1 for image in lengths for n in image) + 20 * 6
    assert sum(text.tokens.numel() for text in texts) / real < 1.35
