"""Training and beam search against the baseline: soft attention, an LSTM, all widths 512."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from attncli.base.devices import Runtime
from attncli.data.batches import make_rows, plan_epoch
from attncli.model.captioner import Captioner
from attncli.search.searcher import Searcher
from attncli.search.settings import SearchSettings
from attncli.training.phases import Step, Supervised
from attncli.training.settings import Settings
from benchmarks.baseline import Baseline
from benchmarks.common import WORDS, captioner, captions, in_turns, label, runtimes

IMAGES, BATCH, WIDTH = 6000, 16, 512  # 80 captions a batch
STEPS, SEARCHED = (40, 512) if torch.cuda.is_available() else (5, 128)
CAPTIONS = captions(IMAGES)


def training(model: Captioner, runtime: Runtime, features: torch.Tensor) -> tuple[Callable[[], None], int]:
    """Some of an epoch's steps, as `attn train` takes them, and the words in them."""
    phase = Supervised(model.place(runtime), Settings(feature_dropout=0), runtime, distributed=False)
    epoch = plan_epoch(make_rows(CAPTIONS), BATCH, 0, 0)
    by_length = sorted(epoch, key=lambda batch: len(batch[0].captions[0]))
    batches = by_length[len(by_length) // STEPS // 2 :: len(by_length) // STEPS][:STEPS]  # short to long
    inputs = runtime.put(features[:BATCH].half())

    def job() -> None:
        for batch in batches:
            phase.learn(Step(batch, batch, (), inputs, 1, 0, 1000))

    return job, sum(len(caption) + 1 for batch in batches for row in batch for caption in row.captions)


def searching(model: Captioner, runtime: Runtime, features: torch.Tensor) -> Callable[[], object]:
    """Beam 3 for 20 steps: the end is forbidden until then."""
    search = Searcher([model.place(runtime)], SearchSettings(min_length=19, max_length=19), runtime)
    parts = runtime.put(features).split(search.batch_size)
    return lambda: [search([part]) for part in parts]


def baseline_jobs(features: torch.Tensor) -> tuple[Callable[[], None], int, Callable[[], object]]:
    model = Baseline(WORDS, WIDTH).to(features.device)
    optimiser = torch.optim.AdamW(model.parameters())
    every = [caption for image in CAPTIONS for caption in image]
    picks = np.random.default_rng(0).choice(len(every), (STEPS, 5 * BATCH))
    batches = [sorted((every[i] for i in pick), key=len, reverse=True) for pick in picks]

    def train() -> None:
        for batch in batches:
            optimiser.zero_grad()
            model.train().loss(features[: len(batch)], batch).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()

    def search() -> object:
        return [model.eval().search(part, 3, 20) for part in features.split(512 if features.is_cuda else 32)]

    return train, sum(len(caption) + 1 for batch in batches for caption in batch), search


def measure(_scratch: str) -> Iterator[list[str]]:
    ways = [way for way in runtimes() if not way.eight_bit]  # that concerns only the encoder
    yield ["Work", "Cells", "Baseline (float32)", *map(label, ways)]
    per_caption = np.mean([len(caption) + 1 for image in CAPTIONS for caption in image])
    for side in 7, 14:
        features = torch.randn(SEARCHED, side, side, WIDTH, device=ways[0].device)
        build = partial(captioner, "soft", "lstm", WIDTH, hidden=WIDTH)
        train, words, search = baseline_jobs(features)
        trainers = {"": (train, words)} | {label(way): training(build(), way, features) for way in ways}
        seconds = in_turns({name: job for name, (job, _) in trainers.items()})
        rates = [words / per_caption / seconds[name] for name, (_, words) in trainers.items()]
        yield _row("Training, captions/s", side, rates)
        seconds = in_turns({"": search} | {label(way): searching(build(), way, features) for way in ways})
        yield _row("Beam 3, images/s", side, [SEARCHED / s for s in seconds.values()])


def _row(work: str, side: int, rates: list[float]) -> list[str]:
    return [work, str(side**2), f"{rates[0]:,.0f}", *(f"{r:,.0f} ({r / rates[0]:.1f}×)" for r in rates[1:])]
