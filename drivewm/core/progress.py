"""Progress bars and remarks. They go to stderr, so that stdout holds only results."""

import multiprocessing
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from drivewm.core.errors import InputError

_ledgers: ContextVar[tuple[set[str], ...]] = ContextVar("ledgers", default=())


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@cache
def _say_once(message: str) -> None:
    if not multiprocessing.parent_process():  # a worker's parent hears of it, and says it
        say(message)


def note_skipped(causes: Iterable[str]) -> None:
    """Name files that could not be read, on stderr and to each `noting_skipped` that is open."""
    for cause in causes:
        _say_once(f"skipping {cause}")
        for skipped in _ledgers.get():
            skipped.add(cause)


@contextmanager
def noting_skipped() -> Iterator[set[str]]:
    """Yield a set that gathers a line for each file that is skipped inside, for a command's result."""
    skipped: set[str] = set()
    token = _ledgers.set((*_ledgers.get(), skipped))
    try:
        yield skipped
    finally:
        _ledgers.reset(token)


@contextmanager
def skipping_bad_input() -> Iterator[None]:
    """For work on one sample of many: a bad file is noted, and must not end days of training."""
    try:
        yield
    except InputError as error:
        note_skipped([str(error)])


def track[T](items: Iterable[T], label: str, total: int, done: int = 0, show: bool = True) -> Iterator[T]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, disable=not show, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=total, completed=done)
        progress.live.transient = True  # after an error, its one line is all that stays
        for item in items:
            yield item
            progress.advance(task)
        progress.live.transient = False
