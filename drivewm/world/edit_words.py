"""Scene edits as people type them."""

import math
import re
from collections.abc import Sequence

from drivewm.core.errors import InputError, reading
from drivewm.core.grid import BevGrid
from drivewm.world.edits import add_object, move_object, remove_object
from drivewm.world.state import TokenState

FORMS = "add KIND X,Y [yaw=RADIANS] [speed=M/S], move X,Y to X,Y or remove X,Y"
SYNONYMS = {"car": "vehicle", "person": "pedestrian", "bicycle": "cyclist"}
FASTEST = 40.0
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)"
_PLACE = rf"(?:at )?({_NUMBER})(?: ?, ?| )({_NUMBER})"
_ADD = re.compile(rf"add (?:an? )?([a-z]+) {_PLACE}((?: (?:yaw|speed) ?= ?{_NUMBER})*)")
_MOVE, _REMOVE = re.compile(rf"move {_PLACE} to {_PLACE}"), re.compile(rf"remove {_PLACE}")


def _on_grid(grid: BevGrid, x: float, y: float) -> tuple[float, float]:
    xs, ys = grid.cell_centres()
    if not (xs[0] <= x <= xs[-1] and ys[0] <= y <= ys[-1]):
        raise InputError(
            f"the model sees x from {xs[0]:.0f} to {xs[-1]:.0f} m, and y from {ys[0]:.0f} to {ys[-1]:.0f}"
        )
    return x, y


def _edited(state: TokenState, words: str, grid: BevGrid) -> TokenState:
    if found := _ADD.fullmatch(words):
        kind, x, y, rest = found.groups()
        motion = {name: float(value) for name, value in re.findall(rf"(yaw|speed) ?= ?({_NUMBER})", rest)}
        yaw, speed = motion.get("yaw", 0.0), motion.get("speed", 0.0)
        if not (0 <= speed <= FASTEST and abs(yaw) <= math.tau):
            raise InputError(f"speed is from 0 to {FASTEST:g} m/s, and yaw is in radians")
        return add_object(state, SYNONYMS.get(kind, kind), *_on_grid(grid, float(x), float(y)), yaw, speed)
    if found := _MOVE.fullmatch(words):
        x, y, to_x, to_y = map(float, found.groups())
        return move_object(state, x, y, *_on_grid(grid, to_x, to_y))
    if found := _REMOVE.fullmatch(words):
        return remove_object(state, *map(float, found.groups()))
    raise InputError(f"expected {FORMS}")


def edited(state: TokenState, edits: Sequence[str], grid: BevGrid) -> TokenState:
    for edit in edits:
        with reading(f"edit {edit[:60]!r}", InputError):
            state = _edited(state, " ".join(edit.lower().split()), grid)
    return state
