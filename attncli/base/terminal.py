"""Messages and progress bars. They go to stderr, and users' text in them stays text."""

import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LOG_SECONDS = 30

quiet = False  # hides everything but warnings


def printable(text: object) -> str:
    """`text` on one line, with control characters spelled out."""
    return CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def say(*lines: object) -> None:
    if not quiet:
        warn(*lines)


@contextmanager
def hushed() -> Iterator[None]:
    """Say only warnings for a while."""
    global quiet
    before, quiet = quiet, True
    try:
        yield
    finally:
        quiet = before


def warn(*lines: object) -> None:
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: int, unit: str = "images") -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount done: a bar on a terminal, plain lines elsewhere."""
    start = logged = time.monotonic()
    done = 0

    def status(amount: int) -> str:
        nonlocal done
        done += amount
        rate = done / max(time.monotonic() - start, 1e-6)
        left = timedelta(seconds=round((total - done) / max(rate, 1e-3)))
        return f"{done:,}/{total:,} {unit}, {rate:,.1f}/s, {left} left"

    def log(amount: int) -> None:
        nonlocal logged
        line = status(amount)
        if time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            say(f"{label}: {line}")

    if quiet or total < 2 or not sys.stderr.isatty():
        yield log
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn(label, markup=False), BarColumn(), TextColumn("{task.description}")
    with Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda amount: bar.update(task, advance=amount, description=status(amount))


def counted(label: str, items: Sequence[T]) -> Iterator[T]:
    """The items, with a progress bar."""
    with progress(label, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
