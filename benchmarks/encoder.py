"""From full-size JPEG files to cached features and to captions, against the encoder alone."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import torch
import torchvision

from attncli import registry
from attncli.app.predict import Predictor
from attncli.base.devices import Runtime
from attncli.data.corpus import Item
from attncli.features.cached import CachedFeed
from attncli.features.extractor import FeatureExtractor
from attncli.model.captioner import Captioner
from attncli.model.vision import VisionEncoder
from attncli.store.models import save_model
from benchmarks.common import captioner, in_turns, label, photos, runtimes

SIZES = {"500×375": (500, 375), "12 MP": (4000, 3000)}


def measure(scratch: str) -> Iterator[list[str]]:
    yield [
        "Encoder",
        "Precision",
        "Bare, images/s",
        "× stock",
        *(f"{w} {s}" for w in ("Extract", "Caption") for s in SIZES),
    ]
    for name, count in ("vgg16", 32), ("clip", 96):
        count *= 8 if torch.cuda.is_available() else 1
        files = {size: photos(Path(scratch, name, size), count, pixels) for size, pixels in SIZES.items()}
        small, vision = (
            captioner("soft", "gru", 384),
            VisionEncoder(registry.choose("encoder", name, {"pretrained": False})),
        )
        for parameter in vision.parameters():
            torch.nn.init.normal_(parameter, std=0.02)
        typical = {"min_length": 14, "max_length": 14}
        save_model(
            Captioner(vision, *small.specs[1:], 384, small.tokenizer, small.vocabulary, typical),
            Path(scratch),
        )
        for runtime in runtimes()[:2]:
            yield [
                name,
                label(runtime),
                *_compare(Predictor([Path(scratch)], runtime), runtime, files, count),
            ]


def _compare(model: Predictor, runtime: Runtime, files: dict[str, list[Path]], count: int) -> list[str]:
    vision = model.models[0].vision
    encode, cache, fresh = FeatureExtractor(vision, runtime), CachedFeed(vision, runtime), itertools.count()
    pixels = torch.zeros(count, 224, 224, 3, dtype=torch.uint8, device=runtime.device).random_(256)
    sizes = {encode.batch_size, 256 if runtime.cuda else 4, 32}
    bare = {f"bare {n}": lambda n=n: [encode(part) for part in pixels.split(n)] for n in sizes}
    ours = {}
    for size, paths in files.items():
        ours[f"extract {size}"] = lambda paths=paths: cache.prepare(
            [Item("", path, digest=f"{os.getpid()}-{next(fresh)}") for path in paths]
        )
    for size, paths in files.items():
        ours[f"caption {size}"] = lambda paths=paths: list(model.stream(paths, maps=False))
    if vision.spec.name == "vgg16":
        stock = torchvision.models.vgg16().features.eval().requires_grad_(False).to(runtime.device)
        ours["stock"] = lambda: [
            stock(part) for part in torch.randn(count, 3, 224, 224, device=runtime.device).split(16)
        ]
    encode(pixels[: encode.batch_size])
    seconds = in_turns(bare | ours, 3 if runtime.cuda else 2, warm=runtime.cuda)
    best = min(seconds[name] for name in bare)
    ratio = f"{seconds['stock'] / best:.2f}" if "stock" in seconds else ""
    return [
        f"{count / best:,.1f}",
        ratio,
        *(f"{best / seconds[name]:.0%}" for name in ours if name != "stock"),
    ]
