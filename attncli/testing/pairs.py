"""The checks of an attention with a decoder."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from attncli import registry
from attncli.api import Attended, Decoder
from attncli.base.devices import Runtime
from attncli.model.captioner import Captioner
from attncli.model.packed import PackedCaptions
from attncli.model.vision import VisionEncoder
from attncli.registry import PluginSpec
from attncli.search.loop import search
from attncli.search.settings import SearchSettings
from attncli.search.vocabulary import TokenFacts
from attncli.store.models import load_model, save_model
from attncli.testing.verdicts import attempt, require, same
from attncli.text.as_written import AsWritten
from attncli.text.vocabulary import Vocabulary
from attncli.training.objective import Objective

_WIDTH, _GRID, _CHANNELS = 48, (3, 5), 8
_CAPTIONS = [[[3, 4, 5, 6], [5, 3], [6]], [[6, 5, 4, 3], [4, 4], [3]]]  # B = 2, N = 3


def check_pair(attention: PluginSpec, decoder: PluginSpec) -> Iterator[tuple[str, str | None]]:
    return (attempt(label, check, Pair(attention, decoder)) for label, check in CHECKS.items())


@dataclass
class Pair:
    attention: PluginSpec
    decoder: PluginSpec

    def model(self, encoder: PluginSpec | None = None) -> Captioner:
        vision = VisionEncoder(encoder or registry.choose("encoder", "attncli:cnn", {"channels": _CHANNELS}))
        return Captioner(
            vision, self.attention, self.decoder, _WIDTH, AsWritten(), Vocabulary("abcd"), {}
        ).eval()

    def loss(self, runtime: Runtime) -> tuple[Captioner, Tensor]:
        model = self.model().to(runtime.device)
        model.vision.requires_grad_(False)
        objective = Objective(model).to(runtime.device).train()
        with runtime.compute() if runtime.device.type == "cpu" else torch.enable_grad():
            return model, objective(runtime.put(_features()), PackedCaptions.tight(_CAPTIONS).to(runtime))


def _features(grid: tuple[int, int] = _GRID) -> Tensor:
    return torch.randn(2, *grid, _CHANNELS)


def _shapes(pair: Pair, grid: tuple[int, int] = (4, 4)) -> None:
    """Return context [B,Q,D] and weights [B,Q,h·w] that sum to at most 1; keep the state [B,N,...]."""
    model = pair.model()
    language = model.language
    memory, state = language.decoder.start(model.projector(_features(grid)), 3)
    hidden, state, reads = language.decoder.step(language.embed(torch.full((2, 3), 3)), 0, memory, state)
    require(
        isinstance(state, tuple) and all(x.shape[:2] == (2, 3) for x in state), "the state is not [B,N,...]"
    )
    require(language.logits(hidden).shape == (2, 3, 7), "the output is not [B,N,D]")
    require(reads and all(isinstance(read, Attended) for read in reads), "a step gave no list of Attended")
    for read in reads:
        shapes = {
            "context": (2, 3, _WIDTH),
            "weights": (2, 3, grid[0] * grid[1]),
            "log_prob": (2, 3),
            "penalty": (2, 3),
        }
        for name, shape in shapes.items():
            found = getattr(read, name)
            require(
                found is None or found.shape == shape, f"{name} is {getattr(found, 'shape', '')}, not {shape}"
            )
        require(
            read.weights.min() >= 0 and read.weights.sum(-1).max() < 1.001, "the weights are no shares of 1"
        )


def _non_square(pair: Pair) -> None:
    """Take h and w from the features [B,h,w,D] in `prepare`, and assume neither a size nor a square."""
    _shapes(pair, _GRID)


def _gradients(pair: Pair) -> None:
    """Use every parameter in every pass. If the attention samples, return `log_prob` for the choice."""
    model, loss = pair.loss(Runtime(torch.device("cpu")))
    loss.backward()
    for name, parameter in model.language.named_parameters():
        if parameter.requires_grad:
            require(
                parameter.grad is not None and parameter.grad.isfinite().all(),
                f"{name} has no finite gradient",
            )


def _mixed_precision(pair: Pair) -> None:
    """Under autocast some tensors are 16-bit. Make new ones with the dtype of those that they meet."""
    _, loss = pair.loss(Runtime(torch.device("cpu"), torch.bfloat16))
    loss.backward()
    require(loss.isfinite(), "the loss is not finite")


def _stepwise(pair: Pair) -> None:
    """`forward` must give what `step` gives, word by word, and be random only `if self.training`."""
    model, packed = pair.model(), PackedCaptions.tight(_CAPTIONS)
    decoder, x, cells = (
        model.language.decoder,
        model.language.embed(packed.tokens),
        model.projector(_features()),
    )
    parallel, stepwise = decoder(x, cells, packed.lanes), Decoder.forward(decoder, x, cells, packed.lanes)
    require(same(parallel[0], stepwise[0]), "the outputs differ")
    require(same(parallel[1][-1].weights, stepwise[1][-1].weights), "the attention weights differ")


def _remembers(pair: Pair) -> None:
    """Return the new state from `step`, and use it and the image in the next."""
    model, features = pair.model(), _features()
    logits = model(features, PackedCaptions.tight([[[3, 5], [4, 5]]] * 2))[0].view(2, 3, 2, -1)[:, -1]
    require(
        not torch.equal(logits[0, 0], logits[0, 1]), "two prefixes with one last word give the same output"
    )
    require(not torch.equal(logits[0], logits[1]), "two images give the same output")


def _no_leak(pair: Pair) -> None:
    """Never mix along B, N or Q, never write to the memory, and keep nothing of a batch on the module."""
    model, features = pair.model(), _features()
    together = model(features, PackedCaptions.padded(_CAPTIONS))[0].view(2, 5, 3, -1)
    alone = model(features[1:], PackedCaptions.tight([_CAPTIONS[1][1:2]]))[0]
    require(same(together[1, :3, 1], alone), "a caption's output depends on its neighbours or on later words")


def _no_host_sync(pair: Pair) -> None:
    """Use no .item(), mask indexing or `if` on a tensor, and give new tensors `device=query.device`."""
    model, loss = pair.loss(Runtime(torch.device("meta")))
    loss.backward()
    features, how = _features().to("meta"), SearchSettings(max_length=2)
    search([model.eval()], [features], how, TokenFacts.of(model, how, features.device), stop_early=False)


def save_and_load(pair: Pair, encoder: PluginSpec | None = None) -> None:
    """Keep every tensor that matters in a parameter or a buffer, and build layers from the options alone."""
    model = pair.model(encoder)
    model.vision.load_weights(model.vision.encoder.weights)
    with tempfile.TemporaryDirectory() as folder:
        save_model(model, Path(folder))
        loaded = load_model(Path(folder))
    size = model.vision.preprocessing.size
    pixels, packed = torch.rand(2, size, size, 3) * 255, PackedCaptions.tight(_CAPTIONS)
    with torch.no_grad():
        before, after = (each(each.vision(pixels), packed)[0] for each in (model, loaded))
    require(same(before, after), "the loaded model gives other results")


CHECKS: dict[str, Callable[[Pair], None]] = {
    "shapes": _shapes,
    "non-square grid": _non_square,
    "gradients": _gradients,
    "mixed precision": _mixed_precision,
    "stepwise equals parallel": _stepwise,
    "uses its state and the image": _remembers,
    "no leak between captions": _no_leak,
    "no host sync": _no_host_sync,
    "save and load": save_and_load,
}
