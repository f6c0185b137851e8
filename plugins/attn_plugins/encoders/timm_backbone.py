import inspect
import math
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from attn_plugins.encoders._backbone import Backbone
from attncli.api import HubFile, Preprocessing

_OPEN_CLIP_FILE = "open_clip_model.safetensors"


class TimmBackbone(Backbone):
    """The last feature map of any timm backbone.

    name: the model's name in timm, such as convnext_tiny.in12k_ft_in1k.
    weights: a local safetensors file to use instead of the hub's; it is saved with the model.
    size: the side in pixels that pictures are resized to; by default the backbone's own.
    pretrained: false trains it from scratch.
    quick_gelu: build a CLIP with QuickGELU if its weights were trained so.
    """

    former_defaults = {"quick_gelu": False}
    body: Any

    def __init__(
        self,
        *,
        name: str = "resnet18.a1_in1k",
        weights: Path | None = None,
        size: int | None = None,
        pretrained: bool = True,
        quick_gelu: bool = True,
    ):
        import timm

        super().__init__()
        if not timm.is_model(name):
            raise ValueError(f"timm has no model '{name}'; timm.list_models() gives the names")
        try:
            config = timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
        except RuntimeError as error:
            raise ValueError(error) from error
        size = size or config.input_size[-1]
        self.preprocessing = Preprocessing(size, config.mean, config.std, config.interpolation)
        if weights or not pretrained:
            self.weights = weights
        elif name.startswith("vit_") and config.tag == "openai":  # published only as OpenCLIP's file
            self.weights = HubFile(str(config.hf_hub_id), _OPEN_CLIP_FILE)
        elif config.hf_hub_id:
            self.weights = HubFile(config.hf_hub_id, _safetensors_name(config.hf_hub_filename))
        else:
            raise ValueError(f"'{name}' has no weights on the hub; give weights=FILE or pretrained=false")
        if quick_gelu and "quickgelu" in str(config.notes) and "quickgelu" not in name:
            name = name.replace("_clip_", "_clip_quickgelu_")  # timm builds the plain name with GELU
        try:
            self.body = timm.create_model(name, img_size=size if config.fixed_input_size else None)
            _, rows, columns, self.channels = self._drop_head().shape
        except (AssertionError, RuntimeError) as error:
            raise ValueError(f"'{name}' cannot take pictures of size {size} ({error})") from error
        if rows * columns == 1:
            warnings.warn(f"'{name}' gives one cell, so attention has nothing to choose from.", stacklevel=1)
        stem = next((layer for layer in self.body.modules() if isinstance(layer, nn.Conv2d)), None)
        self.cell_offset = 0.0 if stem and stem.stride[0] > 1 and stem.padding[0] else 0.5

    def load_pretrained(self, tensors: dict[str, Tensor]) -> None:
        convert = getattr(sys.modules[type(self.body).__module__], "checkpoint_filter_fn", None)
        if convert:  # each family has its own, and some also want the model
            wants_model = len(inspect.signature(convert).parameters) > 1
            tensors = convert(tensors, self.body) if wants_model else convert(tensors)
        super().load_pretrained(tensors)

    def forward(self, images: Tensor) -> Tensor:
        features = self.body.forward_features(images)
        if not isinstance(features, Tensor):
            raise ValueError("this backbone ends in several branches, not in one feature map; choose another")
        if features.ndim == 3:  # tokens, the patches last
            side = math.isqrt(features.size(1) - getattr(self.body, "num_prefix_tokens", 0))
            return features[:, -side * side :].unflatten(1, (side, side))
        return features if getattr(self.body, "output_fmt", "") == "NHWC" else features.permute(0, 2, 3, 1)

    def top_layers(self) -> list[nn.Module]:
        """The last layers that together hold a fifth of the weights."""
        layers = [layer for layer in self.body.modules() if list(layer.parameters(recurse=False))]
        left, top = sum(parameter.numel() for parameter in self.parameters()) / 5, []
        while left > 0 and len(layers) > 1:
            top.append(layers.pop())
            left -= sum(parameter.numel() for parameter in top[-1].parameters())
        return top

    @torch.no_grad()
    def _drop_head(self) -> Tensor:
        """Remove the layers that the feature map does not pass through. Returns a blank picture's map."""
        used: set[nn.Module] = set()
        hooks = [m.register_forward_pre_hook(lambda layer, _: used.add(layer)) for m in self.body.modules()]
        features = self.eval()(torch.zeros(1, 3, self.preprocessing.size, self.preprocessing.size))
        for hook in hooks:
            hook.remove()
        for name, child in list(self.body.named_children()):
            if used.isdisjoint(child.modules()) and name != "rope":  # which is read, but never called
                setattr(self.body, name, nn.Identity())
        return features


def _safetensors_name(filename: str | None) -> str:
    return _OPEN_CLIP_FILE if (filename or "").startswith("open_clip") else "model.safetensors"
