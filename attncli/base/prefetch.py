"""Loading the next batches while the model works on this one."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def prefetch(work: Callable[[A], B], items: Iterable[A], threads: int | None = None) -> Iterator[B]:
    """`map`, in order, on threads that run only a little ahead, so that memory stays flat."""
    threads = threads or min(_own_cores(), 16)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[B]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _own_cores() -> int:
    """`torchrun` leaves torch one thread, so its processes divide the machine among themselves."""
    import torch

    if processes := os.environ.get("LOCAL_WORLD_SIZE"):
        return max(1, (os.cpu_count() or 1) // int(processes))
    return torch.get_num_threads()


def chunks(items: Sequence[A], size: int) -> list[Sequence[A]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
