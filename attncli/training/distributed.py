"""The processes that `torchrun` started, or just this one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.training.signals import Stopped

T = TypeVar("T")


@dataclass(frozen=True)
class Group:
    rank: int = 0
    size: int = 1
    host: Any = None  # a gloo group, so that small messages never wait for a GPU

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self.host)
        return values

    def wait(self) -> None:
        """Until every rank has come this far."""
        self.gather(None)

    def unshare(self, results: Sequence[T]) -> list[T]:
        """The results for each rank's `share`, back in the items' order."""
        parts = self.gather(results)
        return [parts[i % self.size][i // self.size] for i in range(sum(map(len, parts)))]


@contextmanager
def joined(runtime: Runtime) -> Iterator[Group]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Group()
        return
    if runtime.compile:
        raise UserError("--compile works in one process only. Drop it under torchrun.")
    if runtime.cuda:
        torch.cuda.set_device(runtime.device)
    patience = timedelta(hours=6)  # one rank may have far more left to encode than another
    dist.init_process_group("nccl" if runtime.cuda else "gloo", timeout=patience)
    terminal.quiet |= dist.get_rank() > 0
    try:
        yield Group(dist.get_rank(), dist.get_world_size(), dist.new_group(backend="gloo", timeout=patience))
    except Stopped:  # all ranks stop together
        dist.destroy_process_group()
        raise
    # Not after an error: NCCL would wait for the other ranks, which wait for this one. Exiting ends them.
    dist.destroy_process_group()
