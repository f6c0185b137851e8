"""Captioning your own photos with the starter, from a cold process: `python -m benchmarks.library FOLDER`

Each way captions one photo and then all, and its rate comes from the difference.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean

import attncli
from attncli.data.pictures import find_pictures
from attncli.render.tables import FORMATS
from benchmarks.common import ATTN, in_turns, run

_BLIP_PHOTOS = 9
_PYTHON = "import attncli, sys; attncli.load(sys.argv[1], precision=sys.argv[2]).caption(sys.argv[3:])"


def main(folder: Path, scratch: str) -> None:
    photos, exported = find_pictures([folder]), f"{scratch}/starter.onnx"
    attncli.export("starter", exported, int8=True)
    words = round(mean(len(caption.words) for caption in attncli.load(exported).caption(photos[:24])))
    run(*(blip := [sys.executable, "-m", "benchmarks.blip", f"{scratch}/blip"]))
    command, python = [*ATTN, "caption", "-q"], [sys.executable, "-c", _PYTHON]
    ways = {
        "BLIP-base, float32": ([*blip, words], photos[:_BLIP_PHOTOS]),
        "attn caption": ([*command, "--model=starter"], photos),
        "attn caption --precision mixed": ([*command, "--model=starter", "--precision=mixed"], photos),
        "attn caption, 8-bit export": ([*command, f"--model={exported}"], photos),
        "Python, mixed, with attention": ([*python, "starter", "mixed"], photos),
        "Python, 8-bit export": ([*python, exported, "full"], photos),
    }
    jobs = {name: partial(run, *start, photos[0]) for name, (start, _) in ways.items()}
    cold = in_turns(jobs | {"imports": partial(run, sys.executable, "-c", "import torch, timm")}, 3, False)
    rows = [["Way", "One photo, s", "Against importing torch and timm", "Photos/s", "Peak MB"]]
    for name, (start, some) in ways.items():
        seconds, peak = run(*start, *some)
        rate = (len(some) - 1) / (seconds - cold[name])
        rows.append(
            [name, f"{cold[name]:.2f}", f"{cold[name] / cold['imports']:.2f}×", f"{rate:.1f}", f"{peak:,.0f}"]
        )
    print(f"{len(photos)} photos, {words} words\n\n{FORMATS['markdown'](rows)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), scratch)
