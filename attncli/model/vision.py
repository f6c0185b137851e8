"""An encoder plugin with its weights and preprocessing: pictures in, features out."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from attncli.api import Encoder, HubFile, Preprocessing
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.base.prefetch import chunks, prefetch
from attncli.data.pictures import BadPicture, Picture, load_pixels
from attncli.registry import PluginSpec


class Vision(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, choice: PluginSpec, preprocessing: Preprocessing | None = None) -> None:
        super().__init__()
        self.choice = choice
        self.encoder: Encoder = choice.build()
        self.preprocessing = preprocessing or self.encoder.preprocessing
        self.hub_file: HubFile | None = None  # pinned to a commit, once loaded
        self.tuned = False  # whether the top layers differ from the pretrained ones
        for name in ("mean", "std"):
            values = torch.tensor(getattr(self.preprocessing, name)) * 255
            # A whole row [W,3] of them, as broadcasting over three channels is slow.
            self.register_buffer(name, values.repeat(self.preprocessing.size, 1), persistent=False)

    @property
    def pretrained(self) -> bool:
        return self.encoder.weights is not None

    @property
    def learns(self) -> bool:
        return any(parameter.requires_grad for parameter in self.parameters())

    def load_weights(self, weights: HubFile | Path | None) -> "Vision":
        if isinstance(weights, HubFile):
            file = _download(weights)
            self.hub_file = replace(weights, revision=file.parts[-len(Path(weights.filename).parts) - 1])
        elif weights is None:
            return self
        else:
            file = weights
        try:
            self.encoder.load_pretrained(load_file(file))
        except (OSError, SafetensorError) as error:
            raise UserError(f"Cannot read {file} as a safetensors file of weights: {error}") from error
        except (RuntimeError, KeyError) as error:
            raise UserError(
                f"{file} does not fit the encoder '{self.choice.name}': {str(error)[:300]}"
            ) from error
        return self.requires_grad_(False)

    def unfreeze_top(self) -> None:
        if not self.encoder.top_layers():
            raise UserError(f"The encoder '{self.choice.name}' names no layers to train. Drop --fine-tune.")
        for layer in self.encoder.top_layers():
            layer.requires_grad_(True)
        self.tuned = True

    def own_tensors(self) -> dict[str, Tensor]:
        """The weights that the hub does not have, which a saved model must hold."""
        tensors = self.encoder.state_dict(keep_vars=True)
        if self.hub_file:
            top = {id(p) for layer in self.encoder.top_layers() if self.tuned for p in layer.parameters()}
            tensors = {name: tensor for name, tensor in tensors.items() if id(tensor) in top}
        return {name: tensor.detach() for name, tensor in tensors.items()}

    def identity(self) -> dict[str, Any]:
        """Everything that decides the features, the picture and the precision aside."""
        own = hashlib.sha256()
        for tensor in self.own_tensors().values():
            own.update(tensor.float().cpu().contiguous().numpy().tobytes())
        return {
            "encoder": asdict(self.choice),
            "code": _source_digest(type(self.encoder)) if self.choice.package != "attncli" else None,
            "preprocessing": asdict(self.preprocessing),
            "hub": self.hub_file and asdict(self.hub_file),
            "own": own.hexdigest(),
        }

    def place(self, runtime: Runtime) -> "Vision":
        self.to(runtime.device)
        for parameter in self.parameters():
            if parameter.ndim == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        return self

    def train(self, mode: bool = True) -> "Vision":
        """A pretrained encoder keeps its BatchNorm statistics, even when it is fine-tuned."""
        return super().train(mode and not self.pretrained)

    def forward(self, pixels: Tensor) -> Tensor:
        """Pixels [B,H,W,3] in 0..255 to features [B,h,w,C]."""
        return self.encoder((pixels.float() - self.mean).div_(self.std).permute(0, 3, 1, 2))


class Encoding:
    """Runs an encoder, as it is now, over many pictures."""

    def __init__(self, vision: Vision, runtime: Runtime) -> None:
        self.vision, self.runtime = vision, runtime
        # Autocast would convert frozen weights again for every batch.
        self._weights = {name: p.detach().to(runtime.dtype) for name, p in vision.named_parameters()}
        norms = [name for name, m in vision.named_modules() if isinstance(m, nn.modules.batchnorm._NormBase)]
        self._weights = {k: v for k, v in self._weights.items() if k.rpartition(".")[0] not in norms}
        self.batch_size = 128 if runtime.cuda else max(1, 16 * 224**2 // vision.preprocessing.size**2)

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        """Pixels [B,H,W,3] to features [B,h,w,C] on the device."""
        self.vision.eval()
        with self.runtime.compute():
            return torch.func.functional_call(self.vision, self._weights, self.runtime.put(pixels))

    def each(self, pictures: Sequence[Picture]) -> Iterator[Tensor | BadPicture]:
        """Features [h,w,C] for each picture. The next pictures are decoded while the encoder works."""

        def load(picture: Picture) -> np.ndarray | BadPicture:
            try:
                return load_pixels(picture, self.vision.preprocessing)
            except BadPicture as error:
                return error

        for loaded in prefetch(
            lambda part: [load(picture) for picture in part], chunks(pictures, self.batch_size)
        ):
            good = [pixels for pixels in loaded if isinstance(pixels, np.ndarray)]
            features = iter(self(torch.from_numpy(np.stack(good))) if good else ())
            yield from (result if isinstance(result, BadPicture) else next(features) for result in loaded)


def _source_digest(plugin: type) -> str:
    """An author edits a plugin without changing its name, and must not get the old features."""
    codes = [
        (member.__code__.co_code, [c for c in member.__code__.co_consts if not hasattr(c, "co_code")],
         member.__code__.co_names)
        for base in plugin.__mro__[: plugin.__mro__.index(Encoder)]
        for member in vars(base).values()
        if hasattr(member, "__code__")
    ]  # fmt: skip
    return hashlib.sha256(repr(codes).encode()).hexdigest()


def _download(weights: HubFile) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(weights.repo, weights.filename, revision=weights.revision)
    if isinstance(cached, str):
        return Path(cached)
    terminal.say(f"Downloading {weights.repo} from huggingface.co, once.")
    try:
        return Path(hf_hub_download(weights.repo, weights.filename, revision=weights.revision))
    except Exception as error:
        offline = " HF_HUB_OFFLINE is set; unset it." if os.environ.get("HF_HUB_OFFLINE") else ""
        raise UserError(
            f"Cannot download {weights.filename} of {weights.repo} from huggingface.co "
            f"({type(error).__name__}).{offline} Check the connection, or copy ~/.cache/huggingface from a "
            "machine that has these weights. The encoder 'cnn' needs no download."
        ) from error
