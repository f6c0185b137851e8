"""Ctrl-C and SIGTERM, as a request that the loop honours between steps."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Stopped(KeyboardInterrupt):
    """Training was asked to stop, and has saved."""


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    request = threading.Event()
    numbers = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
    before = {number: signal.signal(number, lambda *_: request.set()) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
