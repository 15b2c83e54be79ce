"""Progress bars and remarks. They go to stderr, so that stdout holds only results."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from drivewm.core.errors import InputError


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@cache
def _say_once(message: str) -> None:
    say(message)


@contextmanager
def skipping_bad_input() -> Iterator[None]:
    """For work on one sample of many: a bad file is named, and must not end days of training."""
    try:
        yield
    except InputError as error:
        _say_once(f"skipping {error}")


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
