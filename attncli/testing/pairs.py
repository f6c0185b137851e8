"""The checks of an attention with a decoder."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from attncli import registry
from attncli.api import Attended, Attention, Decoder
from attncli.base.devices import Runtime
from attncli.model.captioner import Captioner
from attncli.model.packed import PackedCaptions
from attncli.model.vision import VisionEncoder
from attncli.registry import PluginSpec
from attncli.search.loop import search
from attncli.search.settings import SearchSettings
from attncli.search.vocabulary import TokenFacts
from attncli.store.models import load_model, save_model
from attncli.testing.host_copies import NoHostCopies
from attncli.testing.verdicts import Verdict, require, same, verdicts
from attncli.text.as_written import AsWritten
from attncli.text.vocabulary import Vocabulary
from attncli.training.objective import Objective

_WIDTH, _GRID, _SQUARE, _CHANNELS = 48, (3, 5), (4, 4), 8
_CAPTIONS = [[[3, 4, 5, 6], [5, 3], [6]], [[6, 5, 4, 3], [4, 4], [3]]]  # B = 2, N = 3


def check_pair(attention: PluginSpec, decoder: PluginSpec, suspect: type = Decoder) -> Iterator[Verdict]:
    """A failure names the line in `suspect`, the class that is being checked."""
    return verdicts(CHECKS, suspect, Pair(attention, decoder))


@dataclass
class Pair:
    attention: PluginSpec
    decoder: PluginSpec

    def model(self, encoder: PluginSpec | None = None) -> Captioner:
        vision = VisionEncoder(encoder or registry.choose("encoder", "attncli:cnn", {"channels": _CHANNELS}))
        return Captioner(
            vision, self.attention, self.decoder, _WIDTH, AsWritten(), Vocabulary("abcd"), {}
        ).eval()

    def objective(self) -> Objective:
        model = self.model()
        model.vision.requires_grad_(False)
        return Objective(model).train()


def ignores_attention(pair: Pair) -> bool:
    model = pair.model()
    reads = _watch_attentions(model)
    _search(model, _features(_SQUARE))
    return not reads


def _features(grid: tuple[int, int] = _GRID) -> Tensor:
    return torch.randn(2, *grid, _CHANNELS)


def _search(model: Captioner, features: Tensor) -> None:
    how = SearchSettings(max_length=2)
    facts = TokenFacts.of(model, how, features.device)
    with NoHostCopies():
        search([model.eval()], [features], how, facts, stop_early=False)


def _watch_attentions(model: Captioner) -> list[Attended]:
    """The attentions' reads from now on. A wrong shape fails at once, before the decoder stumbles on it."""
    reads = []

    def watched(forward: Callable[..., Attended], query: Tensor, *others: Any, **named: Any) -> Attended:
        read = forward(query, *others, **named)
        require(isinstance(read, Attended), "the attention's forward gave no Attended")
        _require_shape("context", read.context, (*query.shape[:2], _WIDTH))
        reads.append(read)
        return read

    for module in model.modules():
        if isinstance(module, Attention):
            vars(module)["forward"] = partial(watched, module.forward)
    return reads


def _require_shape(name: str, found: Tensor | None, shape: tuple[int, ...]) -> None:
    if found is not None:
        require(found.shape == shape, f"{name} is {list(found.shape)}, not {list(shape)}")


def _shapes(pair: Pair, grid: tuple[int, int] = _SQUARE) -> None:
    """Return context [B,Q,D] and weights [B,Q,h·w] that sum to at most 1; keep the state [B,N,...]."""
    objective, features = pair.objective(), _features(grid)
    model = objective.model
    _watch_attentions(model)
    _step_shapes(model.eval(), features)
    _search(model, features)
    objective.train()(features, PackedCaptions.tight(_CAPTIONS))


def _step_shapes(model: Captioner, features: Tensor) -> None:
    language, cells = model.language, features.size(1) * features.size(2)
    memory, state = language.decoder.start(model.projector(features), 3)
    hidden, state, reads = language.decoder.step(language.embed(torch.full((2, 3), 3)), 0, memory, state)
    require(
        isinstance(state, tuple) and all(x.shape[:2] == (2, 3) for x in state), "the state is not [B,N,...]"
    )
    size = language.decoder.pretrained_words.head.size(1) if language.decoder.pretrained_words else _WIDTH
    _require_shape("the decoder's output", language.decoder.after(hidden), (2, 3, size))
    require(reads and all(isinstance(read, Attended) for read in reads), "a step gave no list of Attended")
    shapes = {"context": (2, 3, _WIDTH), "weights": (2, 3, cells), "log_prob": (2, 3), "penalty": (2, 3)}
    for read in reads:
        for name, shape in shapes.items():
            _require_shape(name, getattr(read, name), shape)
        require(
            read.weights.min() >= 0 and read.weights.sum(-1).max() < 1.001, "the weights are no shares of 1"
        )


def _non_square(pair: Pair) -> None:
    """Take h and w from the features [B,h,w,D] in `prepare`, and assume neither a size nor a square."""
    _shapes(pair, _GRID)


def _gradients(pair: Pair) -> None:
    """Use every parameter in every pass. If the attention samples, return `log_prob` for the choice."""
    objective = pair.objective()
    objective(_features(), PackedCaptions.tight(_CAPTIONS)).backward()
    for name, parameter in objective.model.language.named_parameters():
        if parameter.requires_grad:
            require(
                parameter.grad is not None and parameter.grad.isfinite().all(),
                f"{name} has no finite gradient",
            )


def _mixed_precision(pair: Pair) -> None:
    """Under autocast some tensors are 16-bit. Make new ones with the dtype of those that they meet."""
    objective = pair.objective()
    with Runtime(torch.device("cpu"), torch.bfloat16).compute():
        loss = objective(_features(), PackedCaptions.tight(_CAPTIONS))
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
    """Use no .item(), mask indexing or `if` on a tensor. Make new tensors with `device=query.device`, and
    keep constants in a buffer.
    """
    meta = Runtime(torch.device("meta"))
    objective, features = pair.objective().to(meta.device), meta.put(_features())
    captions = PackedCaptions.tight(_CAPTIONS).to(meta)
    with NoHostCopies():
        loss = objective(features, captions)
    loss.backward()
    _search(objective.model, features)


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
