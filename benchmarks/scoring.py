"""BLEU, ROUGE-L and CIDEr-D against pycocoevalcap, on tokenized captions."""

from collections.abc import Iterator
from functools import partial

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from attncli.metrics.scores import Scores
from benchmarks.common import captions, in_turns


def measure(_scratch: str) -> Iterator[list[str]]:
    yield ["Captions", "pycocoevalcap, s", "attn, s", "Ratio"]
    for count in 200, 5000:
        truths = [[[f"w{word}" for word in caption] for caption in image] for image in captions(count)]
        said = [image[0][:5] + image[1][5:] for image in truths]
        texts = {i: [" ".join(words) for words in image] for i, image in enumerate(truths)}
        theirs = partial(_theirs, texts, {i: [" ".join(words)] for i, words in enumerate(said)})
        seconds = in_turns({"theirs": theirs, "ours": lambda s=said, t=truths: Scores(s, t).summary()}, 2)
        yield [
            f"{count:,}",
            *(f"{s:.2f}" for s in seconds.values()),
            f"{seconds['theirs'] / seconds['ours']:.1f}×",
        ]


def _theirs(truths: dict, said: dict) -> None:
    Bleu(4).compute_score(truths, said, verbose=0)
    Rouge().compute_score(truths, said)
    Cider().compute_score(truths, said)
