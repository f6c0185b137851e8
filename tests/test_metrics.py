import random

import numpy as np
import pytest
from nltk.translate.bleu_score import corpus_bleu
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from attncli.api import Region
from attncli.metrics.pointing import pointing_hits
from attncli.metrics.scores import Scores


def corpus(seed, shortest):
    dice = random.Random(seed)

    def sentence():
        return dice.choices("abcdefghij", range(10, 0, -1), k=dice.randint(shortest, 12))

    return [sentence() for _ in range(80)], [
        [sentence() for _ in range(dice.randint(1, 5))] for _ in range(80)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_pycocoevalcaps(seed):
    captions, references = corpus(seed, shortest=1)
    ours = Scores(captions, references).summary()
    truths = {i: [" ".join(words) for words in image] for i, image in enumerate(references)}
    said = {i: [" ".join(words)] for i, words in enumerate(captions)}
    theirs = {
        f"bleu{n}": score for n, score in enumerate(Bleu(4).compute_score(truths, said, verbose=0)[0], 1)
    }
    theirs |= {
        "rouge_l": Rouge().compute_score(truths, said)[0],
        "cider": Cider().compute_score(truths, said)[0],
    }
    assert {name: ours[name] / 100 for name in theirs} == pytest.approx(
        theirs, abs=2e-5
    )  # they smooth a zero


def test_bleu_is_nltks_from_four_words():
    captions, references = corpus(0, shortest=4)
    assert Scores(captions, references).summary()["bleu4"] == pytest.approx(
        100 * corpus_bleu(references, captions)
    )


def test_exact_distinct_and_empty():
    scores = Scores([["a"], ["a"], [], ["b"]], [[["a"], ["c"]], [["b"]], [["a"]], [["b"]]]).summary()
    assert (scores["exact_match"], scores["distinct"], scores["images"], scores["bleu4"]) == (50, 75, 4, 0)


def test_bootstrap_matches_the_standard_error():
    samples = Scores([["a"], ["b"]] * 200, [[["a"]]] * 400).resampled("exact_match")
    assert (samples.mean(), samples.std()) == pytest.approx((50, 2.5), abs=0.3)


def test_pointing_takes_repeated_words_in_order():
    maps = np.zeros((3, 2, 2))
    maps[:, 0, 0] = 1
    regions = [Region("one", (0, 0, 0.5, 0.5)), Region("one", (0.5, 0, 1, 0.5))]
    assert list(pointing_hits(["one", "and", "one"], maps, regions, 0.5)) == [True, False]
