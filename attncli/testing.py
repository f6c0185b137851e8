"""Checks that a plugin composes with the others: `check_plugin` for pytest, or `attn plugins --check`.

Each check's docstring says how to mend a failure.
"""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from attncli import registry
from attncli.api import Attended, Decoder, Example, Problem, Source
from attncli.data.batches import Text
from attncli.data.images import load_picture
from attncli.data.text import Vocabulary
from attncli.devices import Runtime
from attncli.errors import UserError
from attncli.model.decoding import Decoding
from attncli.model.network import Network
from attncli.model.saved import load_model, save_model
from attncli.model.search import search
from attncli.model.vision import Encoding, Vision
from attncli.training.objective import Objective

__all__ = ["check_plugin"]

_WIDTH, _GRID, _CHANNELS = 48, (3, 5), 8
_CAPTIONS = [[[3, 4, 5, 6], [5, 3], [6]], [[6, 5, 4, 3], [4, 4], [3]]]  # B = 2, N = 3
_PARTNERS = {"attention": ["soft", "global"], "decoder": ["gru", "transformer"]}


def check_plugin(
    plugin: str | type, *, kind: str | None = None, data: str | Path | None = None, **options: Any
) -> None:
    """Raise an AssertionError that says what to mend, unless a plugin, by name or class, passes.

    A data set is read from `data`, if it needs a path.
    """
    if isinstance(plugin, type) or ".py:" in plugin:
        found = registry.register(plugin)
    else:
        kinds = [p.kind for p in registry.installed(kind) if p.name == plugin.rpartition(":")[2]]
        found = registry.find(kinds[0] if kinds else kind or "attention", plugin)
    if faults := [f"{name}: {fault}" for name, fault in run_checks(found, options, data) if fault]:
        raise AssertionError("\n".join(faults))


def run_checks(
    plugin: registry.Plugin, options: Mapping[str, Any], data: str | Path | None = None
) -> Iterator[tuple[str, str | None]]:
    """Each check's name, with what failed and how to mend it, or None."""
    name = f"{plugin.package}:{plugin.name}" if plugin.package else plugin.name
    choice = registry.choose(plugin.kind, name, options)
    if plugin.kind == "dataset":
        yield _attempt("examples", _examples, choice, Source(Path(data) if data else None))
    elif plugin.kind == "encoder":
        yield from (_attempt(label, check, choice) for label, check in _ENCODER_CHECKS.items())
    else:
        other = "decoder" if plugin.kind == "attention" else "attention"
        for partner in _PARTNERS[other]:
            pair = {plugin.kind: choice, other: registry.choose(other, f"attncli:{partner}")}
            yield from ((f"{label}, with {partner}", fault) for label, fault in check_pair(**pair))


def check_pair(attention: registry.Choice, decoder: registry.Choice) -> Iterator[tuple[str, str | None]]:
    return (_attempt(label, check, _Pair(attention, decoder)) for label, check in _PAIR_CHECKS.items())


def _attempt(label: str, check: Callable[..., None], *arguments: Any) -> tuple[str, str | None]:
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            check(*arguments)
    except UserError as error:
        return label, str(error)
    except Exception as error:
        fault = str(error) if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
        return (
            label,
            f"{' '.join(fault.split())[:300].rstrip('.')}. {' '.join((check.__doc__ or '').split())}",
        )
    return label, None


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)


def _same(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool((a - b).abs().max() <= 2e-4 * a.abs().max())


@dataclass
class _Pair:
    attention: registry.Choice
    decoder: registry.Choice

    def network(self, encoder: registry.Choice | None = None) -> Network:
        vision = Vision(encoder or registry.choose("encoder", "attncli:cnn", {"channels": _CHANNELS}))
        return Network(vision, self.attention, self.decoder, _WIDTH, Vocabulary("abcd"), {}).eval()

    def loss(self, runtime: Runtime) -> tuple[Network, Tensor]:
        network = self.network().to(runtime.device)
        network.vision.requires_grad_(False)
        text = Text.of(_CAPTIONS)
        words, targets, real = map(runtime.put, text.tensors)
        with runtime.compute() if runtime.device.type == "cpu" else torch.enable_grad():
            objective = Objective(network).to(runtime.device).train()
            return network, objective(runtime.put(_features()), Text(words, targets, real, text.lanes))


def _features(grid: tuple[int, int] = _GRID) -> Tensor:
    return torch.randn(2, *grid, _CHANNELS)


def _shapes(pair: _Pair, grid: tuple[int, int] = (4, 4)) -> None:
    """Return context [B,Q,D] and weights [B,Q,h·w] that sum to at most 1; keep the state [B,N,...]."""
    captioner = pair.network().captioner
    memory, state = captioner.decoder.start(captioner.see(_features(grid)), 3)
    hidden, state, reads = captioner.decoder.step(captioner.embed(torch.full((2, 3), 3)), 0, memory, state)
    _require(
        isinstance(state, tuple) and all(x.shape[:2] == (2, 3) for x in state), "the state is not [B,N,...]"
    )
    _require(captioner.logits(hidden).shape == (2, 3, 7), "the output is not [B,N,D]")
    _require(reads and all(isinstance(read, Attended) for read in reads), "a step gave no list of Attended")
    for read in reads:
        shapes = {
            "context": (2, 3, _WIDTH),
            "weights": (2, 3, grid[0] * grid[1]),
            "log_prob": (2, 3),
            "penalty": (2, 3),
        }
        for name, shape in shapes.items():
            found = getattr(read, name)
            _require(
                found is None or found.shape == shape, f"{name} is {getattr(found, 'shape', '')}, not {shape}"
            )
        _require(
            read.weights.min() >= 0 and read.weights.sum(-1).max() < 1.001, "the weights are no shares of 1"
        )


def _non_square(pair: _Pair) -> None:
    """Take h and w from the features [B,h,w,D] in `prepare`, and assume neither a size nor a square."""
    _shapes(pair, _GRID)


def _gradients(pair: _Pair) -> None:
    """Use every parameter in every pass. If the attention samples, return `log_prob` for the choice."""
    network, loss = pair.loss(Runtime(torch.device("cpu")))
    loss.backward()
    for name, parameter in network.captioner.named_parameters():
        if parameter.requires_grad:
            _require(
                parameter.grad is not None and parameter.grad.isfinite().all(),
                f"{name} has no finite gradient",
            )


def _mixed_precision(pair: _Pair) -> None:
    """Under autocast some tensors are 16-bit. Make new ones with the dtype of those that they meet."""
    _, loss = pair.loss(Runtime(torch.device("cpu"), torch.bfloat16))
    loss.backward()
    _require(loss.isfinite(), "the loss is not finite")


def _stepwise(pair: _Pair) -> None:
    """`forward` must give what `step` gives, word by word, and be random only `if self.training`."""
    captioner, features, text = pair.network().captioner, _features(), Text.of(_CAPTIONS)
    decoder, x, cells = captioner.decoder, captioner.embed(text.words), captioner.see(features)
    parallel, stepwise = decoder(x, cells, text.lanes), Decoder.forward(decoder, x, cells, text.lanes)
    _require(_same(parallel[0], stepwise[0]), "the outputs differ")
    _require(_same(parallel[1][-1].weights, stepwise[1][-1].weights), "the attention weights differ")


def _remembers(pair: _Pair) -> None:
    """Return the new state from `step`, and use it and the image in the next."""
    captioner, features = pair.network().captioner, _features()
    logits = captioner(features, Text.of([[[3, 5], [4, 5]]] * 2))[0].view(2, 3, 2, -1)[:, -1]
    _require(
        not torch.equal(logits[0, 0], logits[0, 1]), "two prefixes with one last word give the same output"
    )
    _require(not torch.equal(logits[0], logits[1]), "two images give the same output")


def _no_leak(pair: _Pair) -> None:
    """Never mix along B, N or Q, never write to the memory, and keep nothing of a batch on the module."""
    captioner, features = pair.network().captioner, _features()
    together = captioner(features, Text.of(_CAPTIONS, (3, 5)))[0].view(2, 5, 3, -1)
    alone = captioner(features[1:], Text.of([_CAPTIONS[1][1:2]]))[0]
    _require(
        _same(together[1, :3, 1], alone), "a caption's output depends on its neighbours or on later words"
    )


def _no_host_sync(pair: _Pair) -> None:
    """Use no .item(), mask indexing or `if` on a tensor, and give new tensors `device=query.device`."""
    network, loss = pair.loss(Runtime(torch.device("meta")))
    loss.backward()
    search([network.captioner.eval()], [_features().to("meta")], Decoding(max_length=2), stop_early=False)


def _save_and_load(pair: _Pair, encoder: registry.Choice | None = None) -> None:
    """Keep every tensor that matters in a parameter or a buffer, and build layers from the options alone."""
    network = pair.network(encoder)
    network.vision.load_weights(network.vision.encoder.weights)
    with tempfile.TemporaryDirectory() as folder:
        save_model(network, Path(folder))
        loaded = load_model(Path(folder))
    size = network.vision.preprocessing.size
    pixels, text = torch.rand(2, size, size, 3) * 255, Text.of(_CAPTIONS)
    with torch.no_grad():
        before, after = (n.captioner(n.vision(pixels), text)[0] for n in (network, loaded))
    _require(_same(before, after), "the loaded model gives other results")


def _vision(choice: registry.Choice) -> tuple[Vision, Tensor]:
    vision = Vision(choice)
    size = vision.preprocessing.size
    return vision.load_weights(vision.encoder.weights).eval(), torch.rand(2, size, size, 3) * 255


def _encoder_shapes(choice: registry.Choice) -> None:
    """Return finite features [B,h,w,channels], channels last, and treat each image on its own."""
    vision, pixels = _vision(choice)
    encode = Encoding(vision, Runtime(torch.device("cpu")))
    features = encode(pixels)
    _require(
        features.ndim == 4 and features.size(-1) == vision.encoder.channels,
        f"the features are {features.shape}",
    )
    _require(
        features.isfinite().all() and _same(features[:1], encode(pixels[:1])), "an image depends on its batch"
    )
    _require(
        Encoding(vision, Runtime(torch.device("cpu"), torch.bfloat16))(pixels[:1]).isfinite().all(),
        "not finite",
    )


def _encoder_gradients(choice: registry.Choice) -> None:
    """Remove the layers that `forward` does not use, and name only used ones in `top_layers`."""
    vision, pixels = _vision(choice)
    if vision.pretrained and vision.encoder.top_layers():
        vision.unfreeze_top()
    if vision.learns:
        vision.train()(pixels).square().mean().backward()
    for name, parameter in vision.encoder.named_parameters():
        _require(not parameter.requires_grad or parameter.grad is not None, f"{name} has no gradient")


def _encoder_no_host_sync(choice: registry.Choice) -> None:
    vision = Vision(choice).to("meta")
    vision(torch.empty(2, vision.preprocessing.size, vision.preprocessing.size, 3, device="meta"))


def _encoder_save_and_load(choice: registry.Choice) -> None:
    _save_and_load(
        _Pair(registry.choose("attention", "attncli:soft"), registry.choose("decoder", "attncli:gru")), choice
    )


_encoder_no_host_sync.__doc__, _encoder_save_and_load.__doc__ = _no_host_sync.__doc__, _save_and_load.__doc__


def _examples(choice: registry.Choice, source: Source) -> None:
    """Yield the same Examples each time, with a list of captions and a Path or a function as the image."""
    first, second = ([r for r in choice.build().read(source) if not isinstance(r, Problem)] for _ in range(2))
    _require(first and all(isinstance(record, Example) for record in first), "it yields no Examples")
    _require(not any(isinstance(example.captions, str) for example in first), "captions is one string")
    _require(
        [(e.id, e.captions) for e in first] == [(e.id, e.captions) for e in second], "two readings differ"
    )
    _require(
        load_picture(first[0].image).tobytes() == load_picture(second[0].image).tobytes(), "a picture varies"
    )


_PAIR_CHECKS: dict[str, Callable[[_Pair], None]] = {
    "shapes": _shapes,
    "non-square grid": _non_square,
    "gradients": _gradients,
    "mixed precision": _mixed_precision,
    "stepwise equals parallel": _stepwise,
    "uses its state and the image": _remembers,
    "no leak between captions": _no_leak,
    "no host sync": _no_host_sync,
    "save and load": _save_and_load,
}
_ENCODER_CHECKS: dict[str, Callable[[registry.Choice], None]] = {
    "shapes": _encoder_shapes,
    "gradients": _encoder_gradients,
    "no host sync": _encoder_no_host_sync,
    "save and load": _encoder_save_and_load,
}
