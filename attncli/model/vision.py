"""An encoder plugin with its weights and preprocessing: pixels in, features out."""

from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from attncli.api import Encoder, HubFile, Precomputed, Preprocessing
from attncli.base import hub
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.data.pictures import Picture, load_pixels
from attncli.data.precomputed import load_features
from attncli.registry import PluginSpec


class VisionEncoder(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: PluginSpec, preprocessing: Preprocessing | None = None) -> None:
        super().__init__()
        self.spec = spec
        self.encoder: Encoder = spec.build()
        self.preprocessing = preprocessing or self.encoder.preprocessing
        self.hub_file: HubFile | None = None  # pinned to a commit, once loaded
        self.tuned = False  # whether the top layers differ from the pretrained ones
        for name in ("mean", "std"):
            values = torch.tensor(getattr(self.preprocessing, name)) * 255
            # A whole row [W,3] of them, as broadcasting over three channels is slow.
            self.register_buffer(name, values.repeat(self.preprocessing.size, 1), persistent=False)

    @property
    def precomputed(self) -> bool:
        return isinstance(self.encoder, Precomputed)

    @property
    def pretrained(self) -> bool:
        return self.precomputed or self.encoder.weights is not None

    @property
    def learns(self) -> bool:
        return any(parameter.requires_grad for parameter in self.parameters())

    def load_weights(self, weights: HubFile | Path | None) -> "VisionEncoder":
        """Take pretrained weights, if there are any, and freeze them."""
        if weights is None:
            return self
        file = hub.download(weights) if isinstance(weights, HubFile) else weights
        if isinstance(weights, HubFile):
            self.hub_file = hub.pinned(weights, file)
        try:
            self.encoder.load_pretrained(load_file(file))
        except (OSError, SafetensorError) as error:
            raise UserError(f"Cannot read {file} as a safetensors file of weights: {error}") from error
        except (RuntimeError, KeyError) as error:
            reason = str(error)[:300]
            raise UserError(f"{file} does not fit the encoder '{self.spec.name}': {reason}") from error
        return self.requires_grad_(False)

    def text_encoder(self) -> nn.Module:
        weights = hub.download(self.hub_file) if self.hub_file else self.encoder.weights
        found = self.encoder.text_encoder(load_file(weights)) if isinstance(weights, Path) else None
        if found is None:
            raise UserError(
                f"--text needs an encoder that can also embed text, and '{self.spec.name}' cannot, at "
                "least with these options. The default encoder can."
            )
        return found

    def unfreeze_top(self) -> None:
        if not self.encoder.top_layers():
            raise UserError(f"The encoder '{self.spec.name}' names no layers to train. Drop --fine-tune.")
        for layer in self.encoder.top_layers():
            layer.requires_grad_(True)
        self.tuned = True

    def own_tensors(self) -> dict[str, Tensor]:
        """The weights that the hub does not have, which a saved model must hold."""
        tensors = self.encoder.state_dict(keep_vars=True)
        if self.hub_file:
            layers = self.encoder.top_layers() if self.tuned else []
            changed = {id(parameter) for layer in layers for parameter in layer.parameters()}
            tensors = {name: tensor for name, tensor in tensors.items() if id(tensor) in changed}
        return {name: tensor.detach() for name, tensor in tensors.items()}

    def place(self, runtime: Runtime) -> "VisionEncoder":
        self.to(runtime.device)
        for parameter in self.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        return self

    def train(self, mode: bool = True) -> "VisionEncoder":
        """A pretrained encoder keeps its BatchNorm statistics, even when it is fine-tuned."""
        return super().train(mode and not self.pretrained)

    def input_for(self, picture: Picture) -> np.ndarray:
        """Pixels [H,W,3], or the features [h,w,C] themselves if they are precomputed."""
        if isinstance(self.encoder, Precomputed):
            return load_features(picture, self.encoder.folder, self.encoder.read)
        return load_pixels(picture, self.preprocessing)

    def boxes(self, features: Tensor) -> np.ndarray | None:
        """[L,4] for one picture's features [h,w,C], if its cells are regions."""
        return features[..., -4:].flatten(0, 1).float().cpu().numpy() if self.encoder.has_boxes else None

    def forward(self, pixels: Tensor) -> Tensor:
        """Pixels [B,H,W,3] in 0..255 to features [B,h,w,C]. Precomputed ones pass through."""
        if self.precomputed:
            return pixels
        return self.encoder((pixels.float() - self.mean).div_(self.std).permute(0, 3, 1, 2))
