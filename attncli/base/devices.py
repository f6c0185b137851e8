"""Where a model runs, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from attncli.base.errors import UserError, unknown


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype = torch.float32  # of the arithmetic; weights that train stay in float32
    graphs: bool = False  # replay training steps and searches as CUDA graphs

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "full", graphs: bool = False) -> "Runtime":
        """`mixed` precision is 16-bit where the hardware does that natively, else the same as `full`."""
        if device not in ("auto", "cuda", "cpu"):
            raise unknown("device", device, ["auto", "cuda", "cpu"])
        if precision not in ("mixed", "full"):
            raise unknown("precision", precision, ["mixed", "full"])
        if device != "cpu" and torch.cuda.is_available():
            place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            half = torch.bfloat16 if torch.cuda.get_device_capability(place)[0] >= 8 else torch.float16
        elif device == "cuda":
            raise UserError("PyTorch sees no CUDA GPU here. Check `nvidia-smi`, or use --device cpu.")
        elif graphs:
            raise UserError("--compile records CUDA graphs, so it needs a GPU. Drop it on the CPU.")
        else:
            place = torch.device("cpu")
            half = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
            # oneDNN keeps a kernel for each of 1,024 shapes, which costs gigabytes as caption lengths vary.
            for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
                os.environ.setdefault(variable, "192")
        return cls(place, half if precision == "mixed" else torch.float32, graphs)

    def __str__(self) -> str:
        return f"{self.device.type} ({str(self.dtype).removeprefix('torch.')})"

    @property
    def cuda(self) -> bool:
        return self.device.type == "cuda"

    @contextmanager
    def compute(self) -> Iterator[None]:
        """Run a forward pass in this precision. TF32 is off, so that float32 agrees across devices."""
        cudnn = torch.backends.cudnn
        allowed, cudnn.allow_tf32 = cudnn.allow_tf32, False
        try:
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                yield
        finally:
            cudnn.allow_tf32 = allowed

    def put(self, tensor: Tensor) -> Tensor:
        """Send a tensor to the device without waiting for it."""
        if self.cuda and tensor.is_cpu:
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)
