"""Files of tensors, with a checksum, a format number and notes."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from attncli.base.errors import UserError
from attncli.base.files import write_atomically

FORMAT = 2


class Stored(NamedTuple):
    tensors: dict[str, Tensor]
    notes: Any
    format: int


def check_format(path: Path, version: object) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise UserError(
            f"{path} has format {version}, and this release reads up to {FORMAT}. Upgrade attncli."
        )


def save_tensors(path: Path, tensors: Mapping[str, Tensor], notes: Any = None) -> None:
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    # One key, as safetensors writes several in random order.
    metadata = {"attncli": json.dumps({"format": FORMAT, "crc32": _checksum(plain), "notes": notes})}
    write_atomically(path, safetensors.torch.save(plain, metadata))


def load_tensors(path: Path) -> Stored:
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            metadata = json.loads(file.metadata()["attncli"])
        check_format(path, metadata["format"])
        if metadata["crc32"] != _checksum(tensors):
            raise ValueError("its checksum is wrong")
        return Stored(tensors, metadata["notes"], metadata["format"])
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged ({error}). Copy it again, or train again.") from error


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names begin with `prefix`, without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    crc = 0
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].numpy().tobytes(), crc)
    return crc
