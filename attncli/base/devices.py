"""Where a model runs, and in what precision."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from attncli.base import terminal
from attncli.base.errors import UserError, unknown
from attncli.base.onednn import OneDNNLinear

_DEVICES = ["auto", "cuda", "mps", "cpu"]
_IS_AMD = "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
_OTHER_BUILDS = "Install another build from https://pytorch.org/get-started/locally."


class _NoKernels(UserError):
    """The GPU is too old or too new for this build of torch."""


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype = torch.float32  # of the arithmetic; weights that train stay in float32
    compile: bool = False  # training's and the search's steps
    eight_bit: bool = False  # a frozen encoder's linear layers

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "full", compile: bool = False) -> "Runtime":
        """`mixed` precision is 16-bit where the hardware does that natively, else on x86 an 8-bit encoder."""
        if device not in _DEVICES:
            raise unknown("device", device, _DEVICES)
        if precision not in ("mixed", "full"):
            raise unknown("precision", precision, ["mixed", "full"])
        place = {"auto": _cuda_or_cpu, "cuda": _cuda, "mps": _mps, "cpu": _cpu}[device]()
        if precision == "full":
            return cls(place, torch.float32, compile)
        dtype = _mixed_dtype(place)
        on_x86 = place.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        return cls(place, dtype, compile, eight_bit=on_x86 and dtype == torch.float32)

    def __str__(self) -> str:
        arithmetic = str(self.dtype).removeprefix("torch.") + ", 8-bit encoder" * self.eight_bit
        return f"{self.device.type} ({arithmetic})"

    @property
    def cuda(self) -> bool:
        return self.device.type == "cuda"

    @contextmanager
    def compute(self) -> Iterator[None]:
        """Run a forward pass in this precision."""
        autocast = torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)
        with autocast, self._kernels():
            yield

    def _kernels(self) -> AbstractContextManager[object]:
        if self.cuda:
            return _without_tf32()
        is_plain_cpu = self.device.type == "cpu" and self.dtype == torch.float32 and not self.compile
        return OneDNNLinear() if is_plain_cpu and _IS_AMD else nullcontext()

    def put(self, tensor: Tensor) -> Tensor:
        """Send a tensor to the device without waiting for it."""
        if self.cuda and tensor.is_cpu:
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)


def _cpu() -> torch.device:
    # oneDNN keeps a kernel for each of 1,024 shapes, which costs gigabytes as caption lengths vary.
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "192")
    return torch.device("cpu")


def _cuda_or_cpu() -> torch.device:
    try:
        return _cuda() if torch.cuda.is_available() else _cpu()
    except _NoKernels as error:
        terminal.warn(error.args[0], "Using the CPU.")
        return _cpu()


def _cuda() -> torch.device:
    if not torch.cuda.is_available():
        raise UserError(_why_no_cuda(), "Or use --device cpu.")
    gpu = _own_gpu("cuda")
    try:
        torch.ones(1, device=gpu)
    except RuntimeError as error:
        if "no kernel image" not in str(error):
            raise
        fault = f"This PyTorch has no kernels for the {torch.cuda.get_device_name(gpu)}. {_OTHER_BUILDS}"
        raise _NoKernels(fault, "Or use --device cpu.") from error
    return gpu


def _mps() -> torch.device:
    if torch.accelerator.current_accelerator(check_available=True) != torch.device("mps"):
        raise UserError("PyTorch sees no Apple GPU here. Use --device auto or --device cpu.")
    return _own_gpu("mps")


def _own_gpu(kind: str) -> torch.device:
    """Each process that `torchrun` starts on this machine takes one."""
    processes, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.accelerator.device_count()
    if processes > gpus:
        raise UserError(
            f"torchrun started {processes} processes here, but PyTorch sees {gpus} GPU(s). "
            f"Give it --nproc-per-node {gpus}, or use --device cpu."
        )
    return torch.device(kind, int(os.environ.get("LOCAL_RANK", 0)))


def _why_no_cuda() -> str:
    if torch.backends.cuda.is_built():
        return "PyTorch sees no CUDA GPU here. Check `nvidia-smi`."
    on_windows = " On Windows, the one from PyPI never has." if sys.platform == "win32" else ""
    return f"This PyTorch has no CUDA.{on_windows} {_OTHER_BUILDS}"


def _mixed_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    is_native = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if device.type == "cpu" and is_native else torch.float32


@contextmanager
def _without_tf32() -> Iterator[None]:
    """TF32 keeps only 10 bits of a float32's 23."""
    backends: Any = torch.backends
    operations = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn
    callers = [operation.fp32_precision for operation in operations]
    for operation in operations:
        operation.fp32_precision = "ieee"
    try:
        yield
    finally:
        for operation, precision in zip(operations, callers, strict=True):
            operation.fp32_precision = precision
