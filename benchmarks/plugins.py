"""Every attention and decoder at its defaults, as time relative to soft + gru."""

from collections.abc import Iterator

import torch

from benchmarks.common import captioner, in_turns, runtimes
from benchmarks.decoder import searching, training

PAIRS = [
    (attention, "gru")
    for attention in ("soft", "hard", "global", "local", "adaptive", "multihead", "coverage", "aoa", "none")
]
PAIRS += [("soft", decoder) for decoder in ("lstm", "topdown", "transformer")]


def measure(_scratch: str) -> Iterator[list[str]]:
    runtime, columns = runtimes()[-1], {}
    for side in 7, 14:
        features = torch.randn(64, side, side, 512)
        trainers = {" + ".join(pair): training(captioner(*pair, 384), runtime, features)[0] for pair in PAIRS}
        searchers = {" + ".join(pair): searching(captioner(*pair, 384), runtime, features) for pair in PAIRS}
        columns[f"Training, {side**2} cells"] = in_turns(trainers, 2)
        columns[f"Search, {side**2} cells"] = in_turns(searchers, 2)
    yield ["Pair", *columns]
    for name in trainers:
        yield [name, *(f"{seconds[name] / seconds['soft + gru']:.2f}" for seconds in columns.values())]
