import random

import numpy as np
import pytest
from nltk.translate.bleu_score import corpus_bleu
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from attncli.api import Region
from attncli.scoring.metrics import choose_metrics
from attncli.scoring.normalise import coco_words
from attncli.scoring.pointing import peak, targets_of
from attncli.scoring.scores import References
from helpers import truth


def references_of(pictures):
    return References([truth(*captions) for captions in pictures], choose_metrics())


def scores_of(captions, references):
    return references_of(references).score(captions)


def corpus(seed, shortest):
    dice = random.Random(seed)

    def sentence():
        return " ".join(dice.choices("abcdefghij", range(10, 0, -1), k=dice.randint(shortest, 12)))

    references = [[sentence() for _ in range(dice.randint(1, 5))] for _ in range(80)]
    return [sentence() for _ in references], references


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_pycocoevalcaps(seed):
    captions, references = corpus(seed, shortest=1)
    ours = scores_of(captions, references).summary()
    truths = dict(enumerate(references))
    said = {i: [caption] for i, caption in enumerate(captions)}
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
    assert scores_of(captions, references).summary()["bleu4"] == pytest.approx(
        100 * corpus_bleu([[r.split() for r in image] for image in references], [c.split() for c in captions])
    )


def test_exact_distinct_and_empty():
    scores = scores_of(["a", "a", "", "b"], [["a", "c"], ["b"], ["a"], ["b"]]).summary()
    assert (scores["exact_match"], scores["distinct"], scores["images"], scores["bleu4"]) == (50, 75, 4, 0)


def test_bootstrap_matches_the_standard_error():
    samples = scores_of(["a", "b"] * 200, [["a"]] * 400).resampled("exact_match")
    assert (samples.mean(), samples.std()) == pytest.approx((50, 2.5), abs=0.3)


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("It isn't the U.S. flag, can't won't cannot", "it is n't the u.s. flag ca n't wo n't can not"),
        ("It’s the dogs' “toy” — ok… I'm St. Louis.", "it 's the dogs toy ok i 'm st. louis"),
        ("CT scan, 3.5 mm nodule (left lobe).", "ct scan 3.5 mm nodule ( left lobe )"),
        ("HER2+ HER2- <5 −650 -650", "her2 + her2 < 5 − 650 -650"),
        ("50% of $5 & 3/4 black/white T-shirts at 10:30!", "50 % of $ 5 & 3/4 black/white t-shirts at 10:30"),
        ("A man 's dog , running .", "a man 's dog running"),
    ],
)
def test_words_are_the_coco_tokenizers(caption, words):
    """As pycocoevalcap's PTBTokenizer gives them, except that it spells brackets as -lrb- and -rrb-."""
    assert coco_words(caption) == words.split()


def test_exact_match_ignores_accidents_and_nothing_else():
    def matches(caption):
        return scores_of([caption], [["A HER2+ cell, <5 mm ."]]).summary()["exact_match"] == 100

    assert matches("a HER2+ cell, <5 mm") and matches("A HER2+ cell, <5 mm.")
    assert not any(map(matches, ["A HER2- cell, <5 mm.", "A HER2+ cell, >5 mm.", "A HER2+ cell, <5 Mm."]))


def test_cider_on_one_picture_is_undefined():
    assert scores_of(["a dog"], [["a dog"]]).summary()["cider"] is None


def test_the_best_constant_caption_is_the_best():
    references = references_of(truths := corpus(0, shortest=4)[1][:30])
    ciders = [references.score([caption] * 30).summary()["cider"] for image in truths for caption in image]
    assert references.best_constant()["cider"] == pytest.approx(max(ciders))


def test_pointing_takes_repeated_words_in_order():
    regions = [Region("one", (0, 0, 0.5, 0.5)), Region("one", (0.5, 0, 1, 0.5))]
    place = peak(np.array([[1, 0], [0, 0]]), 0.5)
    hits = [(target.word, target.holds(*place)) for target in targets_of(["One", "and", "one"], regions)]
    assert place == (0.25, 0.25) and hits == [(0, True), (2, False)]
