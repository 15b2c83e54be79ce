"""Things by their place, so that finding a thing's neighbours takes no longer in a large town."""

from collections import defaultdict
from itertools import product


class Neighbourhoods[T]:
    def __init__(self, reach: float) -> None:
        self._reach = reach
        self._cells: dict[tuple[int, ...], list[T]] = defaultdict(list)

    def add(self, x: float, y: float, thing: T) -> None:
        self._cells[int(x // self._reach), int(y // self._reach)].append(thing)

    def near(self, x: float, y: float) -> list[T]:
        """All that are within reach, and some that are further."""
        cells = product(*(range(int(at // self._reach) - 1, int(at // self._reach) + 2) for at in (x, y)))
        return [thing for cell in cells for thing in self._cells.get(cell, ())]
