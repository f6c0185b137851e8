"""Time and memory as the data grows.

The encoder is one cheap layer that gives features of VGG16's size, so the cache is as large as a real one.
"""

from collections.abc import Iterator
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor, nn

from attncli.api import Encoder, Preprocessing
from benchmarks.common import ATTN, captions, photos, run


class Cheap(Encoder):
    channels = 512
    preprocessing = Preprocessing(28)

    def __init__(self, *, weights: Path | None = None):
        super().__init__()
        self.weights, self.patches = weights, nn.Conv2d(3, self.channels, 4, 4)

    def forward(self, images: Tensor) -> Tensor:
        return self.patches(images).permute(0, 2, 3, 1)


def measure(scratch: str) -> Iterator[list[str]]:
    save_file(Cheap().state_dict(), weights := Path(scratch, "weights.safetensors"))
    plugin = f"{__file__}:Cheap"
    yield ["Work", "Images", "Seconds", "Peak MB"]
    for count in 8091, 80_910:
        folder, out = Path(scratch, f"data-{count}"), Path(scratch, f"run-{count}")
        files = photos(folder, count, (64, 48))
        with (folder / "captions.csv").open("w") as table:
            for file, image in zip(files, captions(count), strict=True):
                table.writelines(f"{file.name},{' '.join(f'w{word}' for word in words)}\n" for words in image)
        model = [f"--encoder={plugin}", f"-oencoder.weights={weights}", "--width=32", "-oattention.hidden=32"]
        seconds, peak = run(*ATTN, "train", "-q", f"--data={folder}", f"--out={out}", "--epochs=1", *model)
        yield [
            "attn train: encode, 1 + 2 self-critical epochs",
            f"{count:,}",
            f"{seconds:.0f}",
            f"{peak:,.0f}",
        ]
    for count in 100, 10_000:
        folder = photos(Path(scratch, f"photos-{count}"), count, (500, 375))[0].parent
        seconds, peak = run(*ATTN, "caption", "-q", folder, f"--model={out}", f"--plugin={plugin}")
        yield ["attn caption", f"{count:,}", f"{seconds:.0f}", f"{peak:,.0f}"]
