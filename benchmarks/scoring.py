"""BLEU, ROUGE-L and CIDEr-D against pycocoevalcap, whose Java tokenizer is left out of its time."""

from collections.abc import Iterator
from functools import partial

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from attncli.api import Truth
from attncli.scoring.metrics import choose_metrics
from attncli.scoring.scores import References
from attncli.scoring.texts import ScoredText
from benchmarks.common import captions, in_turns


def measure(_scratch: str) -> Iterator[list[str]]:
    yield ["Captions", "pycocoevalcap, s", "attn, s", "Ratio"]
    for count in 200, 5000:
        truths = [
            [" ".join(f"w{word}" for word in caption) for caption in image] for image in captions(count)
        ]
        said = [" ".join(image[0].split()[:5] + image[1].split()[5:]) for image in truths]
        theirs = partial(_theirs, dict(enumerate(truths)), {i: [text] for i, text in enumerate(said)})
        seconds = in_turns({"theirs": theirs, "ours": partial(_ours, truths, said)}, 2)
        yield [
            f"{count:,}",
            *(f"{s:.2f}" for s in seconds.values()),
            f"{seconds['theirs'] / seconds['ours']:.1f}×",
        ]


def _ours(truths: list, said: list) -> None:
    pictures = [Truth("", list(map(ScoredText, captions)), None) for captions in truths]
    References(pictures, choose_metrics()).score(said).summary()


def _theirs(truths: dict, said: dict) -> None:
    Bleu(4).compute_score(truths, said, verbose=0)
    Rouge().compute_score(truths, said)
    Cider().compute_score(truths, said)
