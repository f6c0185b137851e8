"""Whole commands from a cold process, with the starter model, against the imports that they need."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.common import ATTN, in_turns, photos, run

_TORCH = [sys.executable, "-c", "import torch, timm"]


def measure(scratch: str) -> Iterator[list[str]]:
    folder = Path(scratch, "photos")
    small, large = photos(folder, 48, (500, 375))[0], photos(Path(scratch, "large"), 1, (4000, 3000))[0]
    (folder / "captions.csv").write_text("".join(f"{i}.jpg,a dog runs\n" for i in range(48)))
    starter, python = (
        ["-q", "--model=starter"],
        "import attncli, sys; attncli.load('starter').caption(sys.argv[1])",
    )
    commands = {
        "python": [sys.executable, "-c", ""],
        "attn --help": [*ATTN, "--help"],
        "attn plugins": [*ATTN, "plugins"],
        "import torch, timm": _TORCH,
        "attn caption, one photo": [*ATTN, "caption", small, *starter],
        "Python, one photo": [sys.executable, "-c", python, small],
        "attn visualize, PNG": [*ATTN, "visualize", small, f"--out={scratch}/x.png", *starter],
        "attn visualize, GIF of 12 MP": [*ATTN, "visualize", large, f"--out={scratch}/x.gif", *starter],
        "attn visualize, HTML of 48": [*ATTN, "visualize", folder, f"--out={scratch}/x.html", *starter],
        "attn evaluate, 48 cached": [*ATTN, "evaluate", f"--data={folder}", "--split=all", *starter],
    }
    seconds = in_turns({name: partial(run, *command) for name, command in commands.items()}, 2)
    yield ["Command", "Seconds", "Over its bare imports"]
    for index, (name, taken) in enumerate(seconds.items()):
        yield [
            name,
            f"{taken:.2f}",
            f"{taken - seconds['python' if index < 3 else 'import torch, timm']:.2f}",
        ]
