"""The checks of an encoder."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from attncli import registry
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.features.extractor import FeatureExtractor
from attncli.model.vision import VisionEncoder
from attncli.testing.pairs import Pair, save_and_load
from attncli.testing.verdicts import require, same


def _vision(spec: registry.PluginSpec) -> tuple[VisionEncoder, Tensor]:
    vision = VisionEncoder(spec)
    size = vision.preprocessing.size
    return vision.load_weights(vision.encoder.weights).eval(), torch.rand(2, size, size, 3) * 255


def _shapes(spec: registry.PluginSpec) -> None:
    """Return finite features [B,h,w,channels], channels last, and treat each image on its own."""
    vision, pixels = _vision(spec)
    encode = FeatureExtractor(vision, Runtime(torch.device("cpu")))
    features = encode(pixels)
    require(
        features.ndim == 4 and features.size(-1) == vision.encoder.channels,
        f"the features are {features.shape}",
    )
    require(
        features.isfinite().all() and same(features[:1], encode(pixels[:1])), "an image depends on its batch"
    )
    require(
        FeatureExtractor(vision, Runtime(torch.device("cpu"), torch.bfloat16))(pixels[:1]).isfinite().all(),
        "not finite",
    )


def _gradients(spec: registry.PluginSpec) -> None:
    """Remove the layers that `forward` does not use, and name only used ones in `top_layers`."""
    vision, pixels = _vision(spec)
    if vision.pretrained and vision.encoder.top_layers():
        vision.unfreeze_top()
    if vision.learns:
        vision.train()(pixels).square().mean().backward()
    for name, parameter in vision.encoder.named_parameters():
        require(not parameter.requires_grad or parameter.grad is not None, f"{name} has no gradient")


def _no_host_sync(spec: registry.PluginSpec) -> None:
    """Use no .item() or `if` on a tensor, and give new tensors `device=images.device`."""
    vision = VisionEncoder(spec).to("meta")
    vision(torch.empty(2, vision.preprocessing.size, vision.preprocessing.size, 3, device="meta"))


def _save_and_load(spec: registry.PluginSpec) -> None:
    """Keep every tensor in a parameter or a buffer, and build layers from the options alone."""
    save_and_load(
        Pair(registry.choose("attention", "attncli:soft"), registry.choose("decoder", "attncli:gru")), spec
    )


def reads_features(spec: registry.PluginSpec, data: str | Path | None) -> None:
    """Return features [h,w,channels] from `read`, which end in a box from 0 to 1 if it `has_boxes`."""
    if not data:
        raise UserError("This encoder reads precomputed features. Name one picture's .npz file as --data.")
    vision = VisionEncoder(spec)
    features = torch.from_numpy(vision.input_for(Path(data)))
    require(
        features.ndim == 3 and features.size(-1) == vision.encoder.channels,
        f"the features are {features.shape}",
    )
    boxes = vision.boxes(features)
    require(boxes is None or 0 <= boxes.min() <= boxes.max() <= 1, "the boxes are no fractions")
    require(not vision.learns, "it has parameters, which would never be trained")


CHECKS: dict[str, Callable[[registry.PluginSpec], None]] = {
    "shapes": _shapes,
    "gradients": _gradients,
    "no host sync": _no_host_sync,
    "save and load": _save_and_load,
}
