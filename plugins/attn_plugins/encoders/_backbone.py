"""What the pretrained encoders share."""

from typing import Any

import torch
from torch import Tensor, nn

from attncli.api import Encoder, Preprocessing


def skip_initialisation(pretrained: bool) -> torch.device:
    """Build under this to make no random weights that a file is about to replace."""
    return torch.device("meta" if pretrained else "cpu")


def checked_size(size: int, stride: int) -> int:
    if not stride <= size <= 1024 or size % stride:
        raise ValueError(f"size must be a multiple of {stride}, up to 1024")
    return size


class Backbone(Encoder):
    """An encoder whose `body` takes its part of a published checkpoint."""

    body: nn.Module

    def load_pretrained(self, tensors: dict[str, Tensor]) -> None:
        own = self.body.state_dict()
        self.body.load_state_dict({k: tensors[k].to(own[k].dtype) for k in own if k in tensors}, assign=True)


class VisionTransformer(Backbone):
    """A timm ViT. Each cell is a patch's token, beside a summary of the whole picture."""

    body: Any
    patch_block = -1  # whose output gives the patches' tokens

    def __init__(
        self, architecture: str, patch: int, size: int, grid: int | None, summary: bool, pretrained: bool
    ):
        import timm

        super().__init__()
        side = checked_size(size, patch) // patch
        if grid is not None and (grid < 1 or side % grid):
            raise ValueError(f"grid must divide {side}")
        with skip_initialisation(pretrained):
            self.body = timm.create_model(
                architecture, img_size=size, weight_init="skip" if pretrained else ""
            )
        config = self.body.pretrained_cfg
        self.preprocessing = Preprocessing(size, config["mean"], config["std"])
        self.channels = self.body.num_features + summary * (self.body.num_classes or self.body.num_features)
        self.pool, self.summary = side // (grid or side), summary
        self.patch_block %= len(self.body.blocks)
        if not summary:
            self.body.blocks, self.body.head = self.body.blocks[: self.patch_block + 1], nn.Identity()

    def load_pretrained(self, tensors: dict[str, Tensor]) -> None:
        from timm.models.vision_transformer import checkpoint_filter_fn

        super().load_pretrained(checkpoint_filter_fn(tensors, self.body))

    def forward(self, images: Tensor) -> Tensor:
        tokens, (patches,) = self.body.forward_intermediates(images, [self.patch_block], norm=True)
        cells = nn.functional.avg_pool2d(patches, self.pool).permute(0, 2, 3, 1)
        if not self.summary:
            return cells
        summary = self.body.head(tokens[:, None, :1]).to(cells.dtype)
        return torch.cat([cells, summary.expand(*cells.shape[:3], -1)], -1)

    def top_layers(self) -> list[nn.Module]:
        return [*self.body.blocks[-2:], self.body.norm]
