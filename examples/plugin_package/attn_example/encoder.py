from torch import Tensor, nn

from attncli.api import Encoder, Preprocessing


class Patches(Encoder):
    """Cuts the picture into squares and passes each through a small network.

    patch: a square's side in pixels.
    """

    channels = 64
    preprocessing = Preprocessing(size=112, mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))

    def __init__(self, *, patch: int = 16):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, self.channels, patch, stride=patch),
            nn.BatchNorm2d(self.channels),
            nn.ReLU(),
            nn.Conv2d(self.channels, self.channels, 1),
        )

    def forward(self, images: Tensor) -> Tensor:
        """[B,3,H,W] to [B,h,w,C]."""
        return self.layers(images).permute(0, 2, 3, 1)
