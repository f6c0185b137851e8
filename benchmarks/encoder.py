"""From JPEG files to cached features and to captions, against the encoder alone in plain float32."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

from attncli import registry
from attncli.app.predict import Predictor
from attncli.data.corpus import Item
from attncli.features.cached import CachedFeed
from attncli.model.captioner import Captioner
from attncli.model.vision import VisionEncoder
from attncli.store.models import save_model
from benchmarks.common import captioner, in_turns, photos, runtimes

SIZES = {"500×375": (500, 375), "12 MP": (4000, 3000)}
COUNTS = {"clip": 64, "dinov2": 16, "resnet50": 16, "vgg16": 8}  # pictures, on a CPU


def measure(scratch: str) -> Iterator[list[str]]:
    works = [f"{work} {size}" for work in ("Extract", "Caption") for size in SIZES]
    yield ["Encoder", "Bare float32, images/s", "Arithmetic", *works]
    ways = runtimes()[:2]
    for name, count in COUNTS.items():
        count *= 32 if ways[0].cuda else 1
        files = [photos(Path(scratch, name, size), count, pixels) for size, pixels in SIZES.items()]
        vision = _save_model(name, Path(scratch)).to(ways[0].device)
        bare = {size: partial(_bare, vision, count, size) for size in (4, 256 if ways[0].cuda else 16)}
        ours = {}
        for way in ways:
            jobs = _jobs(Predictor([Path(scratch)], way), files)
            ours |= {(way, work): job for work, job in zip(works, jobs, strict=True)}
        seconds = in_turns(bare | ours, 3, warm=False)
        best = min(seconds[size] for size in bare)
        for way in ways:
            yield [name, f"{count / best:,.1f}", str(way), *(f"{best / seconds[way, w]:.2f}×" for w in works)]


def _save_model(encoder: str, folder: Path) -> VisionEncoder:
    """With random weights, and made to say 12 words."""
    vision = VisionEncoder(registry.choose("encoder", encoder, {"pretrained": False}))
    small, typical = captioner("soft", "gru", 384), {"min_length": 12, "max_length": 12}
    save_model(Captioner(vision, *small.specs[1:], 384, small.tokenizer, small.vocabulary, typical), folder)
    return vision.eval().to(memory_format=torch.channels_last)


@torch.no_grad()
def _bare(vision: VisionEncoder, count: int, batch_size: int) -> None:
    pixels = torch.zeros(count, 224, 224, 3, dtype=torch.uint8, device=vision.mean.device).random_(256)
    for part in pixels.split(batch_size):
        vision(part)


def _jobs(model: Predictor, files: list[list[Path]]) -> list[Callable[[], object]]:
    feed, fresh = CachedFeed(model.models[0].vision.requires_grad_(False), model.runtime), itertools.count()

    def extract(paths: list[Path]) -> None:
        feed.prepare([Item("", path, digest=str(next(fresh))) for path in paths])

    def caption(paths: list[Path]) -> None:
        list(model.stream(paths, maps=False))

    return [partial(work, paths) for work in (extract, caption) for paths in files]
