"""Cleaning up, or saving, when the process is told to end."""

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


class Ending(list[int]):
    """The signals that have asked the process to end."""

    def insist(self) -> None:
        """End even if only another process of the job was asked to."""
        self.append(signal.SIGTERM)


@contextmanager
def postponed_ending() -> Iterator[Ending]:
    """Inside, a signal is only noted, and it takes effect at the block's end. A second Ctrl-C does not wait."""
    ending = Ending()

    def note(number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and ending:
            raise KeyboardInterrupt
        ending.append(number)

    in_main = threading.current_thread() is threading.main_thread()
    heeded = [number for number in ENDING if in_main and signal.getsignal(number) not in (None, signal.SIG_IGN)]
    before = {number: signal.signal(number, note) for number in heeded}
    try:
        yield ending
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if ending:
        signal.raise_signal(ending[0])
        raise SystemExit(128 + ending[0])  # the program's own handler has let it live, with its work unfinished


def ignore_endings(_: object = None) -> None:
    """For helper processes. A scheduler signals them too, and their parent needs them until it has saved."""
    for number in ENDING:
        signal.signal(number, signal.SIG_IGN)
