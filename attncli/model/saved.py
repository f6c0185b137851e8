"""The saved model: `model.json` says what to build, and `model.safetensors` holds its weights."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from attncli.api import HubFile, Preprocessing
from attncli.base.errors import UserError
from attncli.base.files import read_json, write_atomically, write_json
from attncli.data.text import Vocabulary
from attncli.model.network import Network
from attncli.model.vision import Vision
from attncli.registry import PluginSpec
from attncli.runs import BLUEPRINT, WEIGHTS

FORMAT = 1


def save_model(network: Network, folder: Path, half: bool = False) -> None:
    """The blueprint is the same all through a run and the weights are replaced in one step, so they match."""
    vision = network.vision
    blueprint = {
        "format": FORMAT,
        "encoder": asdict(vision.choice),
        "attention": asdict(network.attention),
        "decoder": asdict(network.decoder),
        "width": network.captioner.width,
        "preprocessing": asdict(vision.preprocessing),
        "hub_weights": vision.hub_file and asdict(vision.hub_file),
        "fine_tuned": vision.tuned,
        "search": network.search_defaults,
        "vocabulary": network.vocabulary.words,
    }
    write_json(folder / BLUEPRINT, blueprint)
    tensors = network.own_tensors()
    if half:
        tensors = {
            name: t.half() if t.ndim > 1 and t.is_floating_point() else t for name, t in tensors.items()
        }
    save_tensors(folder / WEIGHTS, tensors)


def load_model(folder: Path) -> Network:
    blueprint = read_json(folder / BLUEPRINT)
    if isinstance(blueprint.get("format"), int):
        check_format(folder, blueprint["format"])
    tensors, _ = load_tensors(folder / WEIGHTS)
    try:
        vision = Vision(PluginSpec(**blueprint["encoder"]), Preprocessing(**blueprint["preprocessing"]))
        network = Network(
            vision,
            PluginSpec(**blueprint["attention"]),
            PluginSpec(**blueprint["decoder"]),
            blueprint["width"],
            Vocabulary(blueprint["vocabulary"]),
            dict(blueprint["search"]),
        )
        vision.load_weights(blueprint["hub_weights"] and HubFile(**blueprint["hub_weights"]))
        vision.tuned = blueprint["fine_tuned"]
        if odd := tensors.keys() ^ network.own_tensors().keys():
            raise ValueError(f"the weights do not match at {min(odd)}")
        widened = {name: t.float() if t.is_floating_point() else t for name, t in tensors.items()}
        network.load_state_dict(widened, strict=False, assign=True)
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(
            f"The model in {folder} is damaged, or a plugin has changed since it was trained "
            f"({type(error).__name__}: {str(error)[:300]})."
        ) from error
    vision.requires_grad_(not vision.pretrained)
    return network.eval()


def check_format(path: Path, version: int) -> None:
    if version > FORMAT:
        raise UserError(
            f"{path} has format {version}, and this release reads up to {FORMAT}. Upgrade attncli."
        )


def save_tensors(path: Path, tensors: Mapping[str, Tensor], notes: Any = None) -> None:
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    # One key, as safetensors writes several in random order.
    metadata = {"attncli": json.dumps({"format": FORMAT, "crc32": _checksum(plain), "notes": notes})}
    write_atomically(path, safetensors.torch.save(plain, metadata))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            metadata = json.loads(file.metadata()["attncli"])
        check_format(path, metadata["format"])
        if metadata["crc32"] != _checksum(tensors):
            raise ValueError("its checksum is wrong")
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged ({error}). Copy it again, or train again.") from error
    return tensors, metadata["notes"]


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    crc = 0
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].numpy().tobytes(), crc)
    return crc
