"""The whole network, with the tokens that it speaks: all that a saved model holds."""

from typing import Any

from torch import Tensor, nn

from attncli.api import Attended
from attncli.base.devices import Runtime
from attncli.model.familiarity import Familiarity
from attncli.model.language import language_model
from attncli.model.packed import PackedCaptions
from attncli.model.projector import Projector
from attncli.model.vision import VisionEncoder
from attncli.registry import PluginSpec
from attncli.text.tokenizers import Tokenizer
from attncli.text.vocabulary import Vocabulary


class Captioner(nn.Module):
    """pixels → `vision` → features → `projector` → cells → `language` → tokens."""

    def __init__(
        self,
        vision: VisionEncoder,
        attention: PluginSpec,
        decoder: PluginSpec,
        width: int,
        tokenizer: Tokenizer,
        vocabulary: Vocabulary,
        search_defaults: dict[str, Any],
    ) -> None:
        super().__init__()
        self.vision = vision
        self.projector = Projector(vision.encoder.channels, width, vision.encoder.has_boxes)
        self.language = language_model(attention, decoder, width, vocabulary)
        self.familiarity: Familiarity | None = None  # fitted when training ends
        self.tokenizer, self.vocabulary, self.search_defaults = tokenizer, vocabulary, search_defaults

    @property
    def specs(self) -> tuple[PluginSpec, PluginSpec, PluginSpec]:
        """Its encoder, attention and decoder."""
        return self.vision.spec, self.language.attention_spec, self.language.decoder_spec

    @property
    def name(self) -> str:
        return " + ".join(spec.name for spec in self.specs)

    @property
    def size(self) -> int:
        """The number of the network's weights that a saved model holds."""
        tensors = self.own_tensors()
        return sum(tensors[name].numel() for name in tensors if not name.startswith("familiarity."))

    def place(self, runtime: Runtime) -> "Captioner":
        self.vision.place(runtime)
        self.language.convert_frozen(runtime.dtype)
        return self.to(runtime.device)

    def set_dropout(self, features: float, language: float) -> None:
        self.projector.dropout.p = features
        self.language.set_dropout(language)

    def own_tensors(self) -> dict[str, Tensor]:
        """Everything but the frozen weights that the hub has."""
        tensors = {f"vision.encoder.{name}": tensor for name, tensor in self.vision.own_tensors().items()}
        tensors |= self.projector.state_dict(prefix="projector.")
        if self.familiarity:
            tensors |= self.familiarity.state_dict(prefix="familiarity.")
        return tensors | {f"language.{name}": tensor for name, tensor in self.language.own_tensors().items()}

    def forward(self, features: Tensor, captions: PackedCaptions) -> tuple[Tensor, list[Attended]]:
        """Teacher forcing on features [B,h,w,C]: logits [M,V], and each attention's reads with Q = P."""
        return self.language(self.projector(features), captions)
