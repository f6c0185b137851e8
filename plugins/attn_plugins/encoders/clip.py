from typing import Literal

from torch import Tensor, nn

from attn_plugins.encoders._backbone import VisionTransformer
from attn_plugins.encoders._clip_text import CLIPText
from attncli.api import HubFile, download


class CLIP(VisionTransformer):
    """The image half of OpenAI's CLIP ViT-B, trained on captioned pictures.

    patch: a cell's side in pixels; 16 captions better and takes four times as long.
    size: the side in pixels that pictures are resized to.
    grid: average the cells down to this many a side.
    summary: give each cell CLIP's embedding of the whole picture too, which --text needs.
    pretrained: false trains it from scratch.
    """

    patch_block = -2  # CLIP never trained the last block's patch tokens

    def __init__(
        self,
        *,
        patch: Literal[32, 16] = 32,
        size: int = 224,
        grid: int | None = None,
        summary: bool = True,
        pretrained: bool = True,
    ):
        super().__init__(
            f"vit_base_patch{patch}_clip_quickgelu_224.openai", patch, size, grid, summary, pretrained
        )
        for block in self.body.blocks:
            block.mlp.act = _QuickGELU()
        if pretrained:
            self.weights = HubFile(
                f"timm/vit_base_patch{patch}_clip_224.openai", "open_clip_model.safetensors"
            )

    def text_encoder(self, tensors: dict[str, Tensor]) -> nn.Module | None:
        if not (self.summary and isinstance(self.weights, HubFile)):
            return None
        return CLIPText(tensors, download(HubFile(self.weights.repo, "tokenizer.json")))


class _QuickGELU(nn.Module):
    """x·sigmoid(1.702·x), in place, as this is the network's largest activation."""

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.silu(x.mul_(1.702), inplace=True).div_(1.702)
