from torch import Tensor, nn

from attn_plugins.encoders._backbone import checked_size
from attncli.api import Encoder, Preprocessing


class SmallCNN(Encoder):
    """A small network trained from scratch, for simple pictures. It needs no download.

    size: the side in pixels that pictures are resized to; a cell is 16 pixels.
    channels: of the last layer; the others grow with it.
    """

    cell_offset = 0.0

    def __init__(self, *, size: int = 112, channels: int = 128):
        super().__init__()
        if channels < 8:
            raise ValueError("channels must be at least 8")
        self.channels = channels
        self.preprocessing = Preprocessing(checked_size(size, 16), (0.5,) * 3, (0.5,) * 3, "bilinear")
        layers: list[nn.Module] = []
        inputs = 3
        # A cell sees 39 pixels: enough for an object near it, too few to see one far away.
        for eighths, kernel, stride in (1, 3, 2), (2, 3, 2), (2, 3, 1), (6, 3, 2), (16, 3, 2), (8, 1, 1):
            outputs = channels * eighths // 8
            layers += [
                nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(True),
            ]
            inputs = outputs
        self.body = nn.Sequential(*layers)

    def forward(self, images: Tensor) -> Tensor:
        return self.body(images).permute(0, 2, 3, 1)
