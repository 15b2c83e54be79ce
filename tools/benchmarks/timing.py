"""Timing."""

import time
from collections.abc import Callable


def best_times(*contenders: Callable[[], object], rounds: int = 7) -> list[float]:
    """Seconds of each one's fastest call. They take turns, so that a busy moment hits all alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            started = time.perf_counter()
            contender()
            best[index] = min(best[index], time.perf_counter() - started)
    return best
