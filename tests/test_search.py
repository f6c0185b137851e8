import itertools

import pytest
import torch

from attncli.model.packed import PackedCaptions
from attncli.search.searcher import Searcher
from attncli.search.settings import SearchSettings
from attncli.text.as_written import AsWritten
from attncli.text.vocabulary import END, PAD, UNKNOWN
from attncli.training.examples import search_defaults
from helpers import CPU, DECODERS, captioner


def find(models, features, keys=None, **how):
    keys = keys or [(i,) for i in range(len(features))]
    return Searcher(models, SearchSettings(**how), CPU)([features] * len(models), keys)


def ids(found):
    return [[caption.ids for caption in image] for image in found]


@torch.no_grad()
def log_probs(model, features, caption):
    """[len(caption) + 1, V], by teacher forcing."""
    return model(features[None], PackedCaptions.tight([[caption]]))[0].log_softmax(-1)


def lively(*arguments, **options):
    """An untrained model whose captions vary with the image."""
    model = captioner(*arguments, **options)
    model.language.embedding.data *= 4
    return model


@pytest.fixture
def features():
    return torch.randn(6, 2, 3, 8) * 3


@pytest.mark.parametrize("decoder", DECODERS)
def test_beam_one_is_greedy(decoder, features):
    model = lively(decoder=decoder)
    for image, (found,) in zip(
        features, find([model], features, beam_size=1, min_length=0, max_length=6), strict=True
    ):
        greedy = []
        while len(greedy) < 6:
            scores = log_probs(model, image, greedy)[-1]
            scores[[PAD, UNKNOWN]] = -torch.inf
            if scores.argmax() == END:
                break
            greedy.append(int(scores.argmax()))
        assert found.ids == greedy


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("penalty", [0, 0.7])
def test_wide_beam_is_brute_force(decoder, penalty, features):
    model = lively(decoder=decoder, words="abc")
    everything = [list(c) for n in (1, 2, 3) for c in itertools.product([3, 4, 5], repeat=n)]
    results = find([model], features[:2], beam_size=128, n_best=5, max_length=3, length_penalty=penalty)
    for image, found in zip(features, results, strict=False):
        scores = [
            log_probs(model, image, c)[range(len(c) + 1), [*c, END]].sum().item() / (len(c) + 1) ** penalty
            for c in everything
        ]
        best = sorted(zip(scores, everything, strict=True), reverse=True)[:5]
        assert [f.ids for f in found] == [caption for _, caption in best]
        assert [f.score for f in found] == pytest.approx([score for score, _ in best], abs=1e-4)


@pytest.mark.parametrize("how", [{"beam_size": 3}, {"sample": True, "n_best": 2}])
@pytest.mark.parametrize("decoder", DECODERS)
def test_same_alone_and_in_a_batch(decoder, how, features):
    model = lively(decoder=decoder)
    alone = [ids(find([model], image[None], [(i,)], **how))[0] for i, image in enumerate(features)]
    assert ids(find([model], features, **how)) == alone


def test_best_caption_when_no_beam_ends(features):
    model = lively(words="ab")
    model.language.bias.data[END] = -1e4
    (best,) = find([model], features[:1], beam_size=8, max_length=2)[0]
    rivals = [list(c) for c in itertools.product([3, 4], repeat=3)]
    assert best.ids == max(rivals, key=lambda c: log_probs(model, features[0], c)[range(3), c].sum())[:2]


@pytest.mark.parametrize("how", [{}, {"sample": True}])
def test_unknown_word_is_never_said(how, features):
    model = captioner()
    model.language.bias.data[[PAD, UNKNOWN]] = 20
    captions = [caption for image in ids(find([model], features, n_best=3, **how)) for caption in image]
    assert all(caption and min(caption) > UNKNOWN for caption in captions)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_no_repeat_and_lengths(n, features):
    model = captioner(words="abcdefgh")
    model.language.bias.data[3] = 10
    for (caption,) in ids(find([model], features, no_repeat=n, min_length=6, max_length=7)):
        grams = [tuple(caption[i : i + n]) for i in range(len(caption) - n + 1)]
        assert 6 <= len(caption) <= 7 and len(set(grams)) == len(grams)


def test_no_stutter_but_by_tokens_that_do_so_in_the_data(features):
    model = captioner(words="abcdefgh")
    model.language.bias.data[[3, 4, 5]] = torch.tensor([30.0, 20, 10])
    how = {"beam_size": 1, "no_repeat": 9, "min_length": 5, "max_length": 5}
    assert ids(find([model], features[:1], **how)) == [[[3] * 5]]
    ((strict,),) = ids(find([model], features[:1], may_stutter=[], **how))
    assert strict[:4] == [3, 4, 5, 3] and strict[4] > 5  # not "a b c a b"
    assert ids(find([model], features[:1], may_stutter=["a"], **how)) == [[[3] * 5]]
    texts = ["side by side", "one one", *["a dog and a cat"] * 60, "a dog and a dog"]
    assert search_defaults([text.split() for text in texts], AsWritten())["may_stutter"] == ["one", "side"]


def test_more_beams_than_captions(features):
    assert ids(find([captioner(words="a")], features[:1], n_best=9, max_length=1))[0][0] == [3]


def test_sampling_is_seeded_and_narrows_to_greedy(features):
    model = lively()
    assert ids(find([model], features, sample=True, seed=1)) == ids(
        find([model], features, sample=True, seed=1)
    )
    assert ids(find([model], features, sample=True, seed=1)) != ids(
        find([model], features, sample=True, seed=2)
    )
    for narrow in {"top_k": 1}, {"top_p": 0.001}:
        assert ids(find([model], features, sample=True, **narrow)) == ids(
            find([model], features, beam_size=1)
        )


@pytest.mark.parametrize("temperature", [1, 0.5])
def test_samples_follow_the_model(temperature, features):
    model = lively()
    found = find([model], features[:1], sample=True, n_best=4000, max_length=1, temperature=temperature)[0]
    shares = torch.bincount(torch.tensor([f.ids[0] for f in found]), minlength=8)[3:] / 4000
    assert torch.allclose(
        shares, (log_probs(model, features[0], [])[0, 3:] / temperature).softmax(0), atol=0.03
    )


def test_ensemble_averages_probabilities(features):
    models = [lively(), lively("global", "transformer")]
    (found,) = find(models, features[:1], length_penalty=0, max_length=2, beam_size=200)[0]
    mean = sum(log_probs(model, features[0], found.ids).exp() for model in models) / 2
    assert found.score == pytest.approx(
        mean[range(len(mean)), [*found.ids, END]].log().sum().item(), abs=1e-4
    )
