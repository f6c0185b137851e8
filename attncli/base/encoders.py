"""What an encoder says about itself, as plain data that a saved model keeps."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Preprocessing:
    """The whole picture is resized to `size`×`size`, scaled to 0..1 and normalised."""

    size: int = 224
    mean: Sequence[float] = (0.485, 0.456, 0.406)
    std: Sequence[float] = (0.229, 0.224, 0.225)
    interpolation: str = "bicubic"


@dataclass(frozen=True)
class HubFile:
    """A safetensors file on huggingface.co. A saved model records the commit that it was trained with."""

    repo: str
    filename: str = "model.safetensors"
    revision: str | None = None
