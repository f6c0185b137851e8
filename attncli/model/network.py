"""An encoder, a captioner and their vocabulary: all that a saved model holds."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from attncli import fields
from attncli.base.devices import Runtime
from attncli.data.batches import Text
from attncli.data.text import PAD, Vocabulary
from attncli.model.captioner import Captioner
from attncli.model.decoding import Decoding
from attncli.model.vision import Vision
from attncli.registry import PluginSpec


class Reading(NamedTuple):
    """How a model reads one caption of T words."""

    probabilities: Tensor  # [T]
    attention: Tensor  # [T,layers,heads,h,w]

    @property
    def maps(self) -> Tensor:
        """[T,h,w]: the last layer, and the mean of its heads."""
        return self.attention[:, -1].mean(1)


class Network(nn.Module):
    def __init__(
        self,
        vision: Vision,
        attention: PluginSpec,
        decoder: PluginSpec,
        width: int,
        vocabulary: Vocabulary,
        search_defaults: dict[str, Any],
    ) -> None:
        super().__init__()
        self.attention, self.decoder = attention, decoder
        self.vocabulary, self.search_defaults = vocabulary, search_defaults
        self.vision = vision
        self.captioner = Captioner(
            vision.encoder.channels, len(vocabulary), width, attention.build, decoder.build
        )

    @property
    def name(self) -> str:
        return f"{self.vision.choice.name} + {self.attention.name} + {self.decoder.name}"

    @property
    def size(self) -> int:
        """The number of weights that a saved model holds."""
        return sum(tensor.numel() for tensor in self.own_tensors().values())

    def place(self, runtime: Runtime) -> "Network":
        self.vision.place(runtime)
        return self.to(runtime.device)

    def decoding(self, **given: Any) -> Decoding:
        return fields.build(Decoding, self.search_defaults | given)

    def own_tensors(self) -> dict[str, Tensor]:
        """Everything but the frozen weights that the hub has."""
        encoder = {f"vision.encoder.{name}": tensor for name, tensor in self.vision.own_tensors().items()}
        return encoder | self.captioner.state_dict(prefix="captioner.")

    @torch.no_grad()
    def read(self, features: Tensor, captions: list[list[int]], runtime: Runtime) -> list[Reading]:
        """Feed each image [B,h,w,C] its caption, and note where it looks for each word."""
        text = Text.of([[caption] for caption in captions], (1, max(map(len, captions)) + 1))
        words, targets, real = map(runtime.put, text.tensors)
        with runtime.compute():
            logits, reads = self.captioner.eval()(features, Text(words, targets, real, text.lanes))
        logits[:, PAD] = -torch.inf
        chosen = logits.float().softmax(-1).gather(1, targets.view(-1, 1)).view_as(targets).cpu()
        layers = [read.weights[:, :, None] if read.heads is None else read.heads for read in reads]
        attention = torch.stack(layers, 2).float().unflatten(-1, features.shape[1:3]).cpu()
        return [Reading(chosen[b, : len(c)], attention[b, : len(c)]) for b, c in enumerate(captions)]
