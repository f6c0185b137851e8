from attn_plugins.encoders._backbone import VisionTransformer
from attncli.api import HubFile


class DINOv2(VisionTransformer):
    """DINOv2 ViT-S/14, trained without labels.

    size: the side in pixels that pictures are resized to; a cell is 14 pixels.
    grid: average the cells down to this many a side.
    summary: give each cell the class token too.
    pretrained: false trains it from scratch.
    """

    def __init__(
        self, *, size: int = 224, grid: int | None = None, summary: bool = True, pretrained: bool = True
    ):
        architecture = "vit_small_patch14_dinov2.lvd142m"
        super().__init__(architecture, 14, size, grid, summary, pretrained)
        if pretrained:
            self.weights = HubFile(f"timm/{architecture}")
