"""Timing, and made-up work of a realistic size."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from attncli import registry
from attncli.base.devices import Runtime
from attncli.model.captioner import Captioner
from attncli.model.vision import VisionEncoder
from attncli.text.as_written import AsWritten
from attncli.text.vocabulary import Vocabulary

WORDS = 2550
ATTN = [sys.executable, "-m", "attncli"]
_STARTER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def in_turns(
    jobs: Mapping[str, Callable[[], object]], rounds: int = 3, warm: bool = True
) -> dict[str, float]:
    """Each job's median seconds. They take turns, so that a noisy moment hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + warm):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[warm:]) for name, seconds in times.items()}


def runtimes() -> list[Runtime]:
    """Each distinct way to run on the best device."""
    ways = [Runtime.choose(precision="full"), Runtime.choose(precision="mixed")]
    if ways[0].cuda:
        ways.append(Runtime.choose(precision="mixed", compile=True))
    return list(dict.fromkeys(ways))


def label(runtime: Runtime) -> str:
    return f"{runtime} compiled" if runtime.compile else str(runtime)


def captions(images: int, seed: int = 0) -> list[list[list[int]]]:
    """Five for each image, as long as Flickr8k's: 10.8 ± 3.8 words, and alike within an image."""
    dice = np.random.default_rng(seed)
    lengths = np.exp(2.32 + dice.normal(0, 0.18, (images, 1)) + dice.normal(0, 0.3, (images, 5))).round()
    words = np.arange(3, WORDS)
    zipf = 1 / words / (1 / words).sum()
    supply = iter(dice.choice(words, int(lengths.sum()), p=zipf).tolist())
    return [[[next(supply) for _ in range(int(n))] for n in image] for image in lengths]


def captioner(attention: str, decoder: str, width: int, **options: object) -> Captioner:
    """An untrained model for features [B,h,w,512]."""
    vision = VisionEncoder(registry.choose("encoder", "cnn", {"channels": 512})).requires_grad_(False)
    parts = registry.choose("attention", attention, options), registry.choose("decoder", decoder)
    return Captioner(vision, *parts, width, AsWritten(), Vocabulary(f"w{i}" for i in range(3, WORDS)), {})


def photos(folder: Path, count: int, size: tuple[int, int]) -> list[Path]:
    """Different JPEG files with about a photo's amount of detail."""
    folder.mkdir(parents=True)
    dice = np.random.default_rng(0)
    rough = Image.fromarray(dice.integers(256, size=(size[1] // 12, size[0] // 12, 3), dtype=np.uint8))
    rough.resize(size, Image.Resampling.BICUBIC).save(first := folder / "0.jpg", quality=90)
    content = first.read_bytes()
    for index in range(1, count):
        (folder / f"{index}.jpg").write_bytes(content + str(index).encode())
    return [folder / f"{index}.jpg" for index in range(count)]


def run(*command: object) -> tuple[float, float]:
    """A command's seconds and peak megabytes. A small process starts it, as it inherits its parent's peak."""
    start = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-S", "-c", _STARTER, *map(str, command)])
    return time.perf_counter() - start, int(kilobytes) / 1024
