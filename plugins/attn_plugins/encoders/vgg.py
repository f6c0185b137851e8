from typing import Literal

import torch
from torch import Tensor, nn

from attn_plugins.encoders._backbone import Backbone, checked_size, skip_initialisation
from attncli.api import HubFile, Preprocessing


class _VGG(Backbone):
    name: str
    blocks: tuple[int, ...]  # the number of convolutions in each
    channels = 512

    def __init__(self, *, grid: Literal[7, 14] = 7, size: int = 224, pretrained: bool = True):
        super().__init__()
        self.preprocessing = Preprocessing(checked_size(size, 32), interpolation="bilinear")
        self.weights = HubFile(f"timm/{self.name}.tv_in1k") if pretrained else None
        layers: list[nn.Module] = []
        inputs = 3
        with skip_initialisation(pretrained):
            for convolutions, outputs in zip(self.blocks, (64, 128, 256, 512, 512), strict=True):
                for _ in range(convolutions):
                    convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
                    if not pretrained:
                        nn.init.kaiming_normal_(convolution.weight)
                    layers += [convolution, nn.ReLU(inplace=True)]
                    inputs = outputs
                layers.append(nn.MaxPool2d(2))
        self.body = nn.Sequential(*layers[: None if grid == 7 else -1])

    def load_pretrained(self, tensors: dict[str, Tensor]) -> None:
        super().load_pretrained({name.removeprefix("features."): tensor for name, tensor in tensors.items()})

    def forward(self, images: Tensor) -> Tensor:
        parts = images.split(4) if images.is_cpu else [images]  # a CPU is slower on larger activations
        return torch.cat([self.body(part).permute(0, 2, 3, 1) for part in parts])

    def top_layers(self) -> list[nn.Module]:
        return [layer for layer in self.body.children() if hasattr(layer, "weight")][-self.blocks[-1] :]


class VGG16(_VGG):
    """VGG16's last convolutions, trained on ImageNet.

    grid: cells a side at 224 pixels: 7 after the last pooling, or the paper's 14 before it.
    size: the side in pixels that pictures are resized to.
    pretrained: false trains it from scratch.
    """

    name, blocks = "vgg16", (2, 2, 3, 3, 3)


class VGG19(_VGG):
    """VGG19's last convolutions, trained on ImageNet. Its options are those of vgg16."""

    name, blocks = "vgg19", (2, 2, 4, 4, 4)
