from collections import OrderedDict

from torch import Tensor, nn

from attn_plugins.encoders._backbone import Backbone, checked_size, skip_initialisation
from attncli.api import HubFile, Preprocessing


class _ResNet(Backbone):
    name: str
    cell_offset = 0.0

    def __init__(self, *, size: int = 224, pretrained: bool = True):
        from torchvision.models import get_model

        super().__init__()
        self.preprocessing = Preprocessing(checked_size(size, 32))
        self.weights = HubFile(f"timm/{self.name}.a1_in1k") if pretrained else None
        with skip_initialisation(pretrained):
            *stages, _pool, _classifier = get_model(self.name).named_children()
        self.body = nn.Sequential(OrderedDict(stages))

    def forward(self, images: Tensor) -> Tensor:
        return self.body(images).permute(0, 2, 3, 1)

    def top_layers(self) -> list[nn.Module]:
        return [self.body.get_submodule("layer4")]


class ResNet18(_ResNet):
    """ResNet-18's last stage, trained on ImageNet.

    size: the side in pixels that pictures are resized to; a cell is 32 pixels.
    pretrained: false trains it from scratch.
    """

    name, channels = "resnet18", 512


class ResNet50(_ResNet):
    """ResNet-50's last stage, trained on ImageNet. Its options are those of resnet18."""

    name, channels = "resnet50", 2048


class ResNet101(_ResNet):
    """ResNet-101's last stage, trained on ImageNet. Its options are those of resnet18."""

    name, channels = "resnet101", 2048
