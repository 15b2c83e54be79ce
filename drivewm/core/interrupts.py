"""Cleaning up when the process is told to end."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

ENDING = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def unwinding() -> Iterator[None]:
    """Inside, a signal that would kill the process raises instead. It kills it at the block's end."""
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:  # a second must not cut the cleaning short
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    deadly = [number for number in ENDING if in_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in deadly:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in deadly:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
