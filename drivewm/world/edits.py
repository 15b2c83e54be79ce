"""Changing a scene before its future is drawn. Each frame is drawn to the layout of the tracks, as in GAIA-2."""

import math

import numpy as np

from drivewm.core.errors import InputError
from drivewm.core.forecast import KINDS, MARGIN
from drivewm.core.geometry import Array
from drivewm.core.grid import BevGrid
from drivewm.core.raster import paint, rectangles
from drivewm.world.state import TokenState
from drivewm.world.tracks import invented_tracks

NEAR = 3.0  # metres from a named place to the object that is meant


def add_object(
    state: TokenState, kind: str, x: float, y: float, yaw: float = 0.0, speed: float = 0.0, hold: bool = True
) -> TokenState:
    """Places are in the ego frame. The object keeps its speed; without `hold`, it only starts at that speed."""
    if kind not in KINDS:
        raise InputError(f"object {kind!r}: choose from {', '.join(KINDS)}")
    added = invented_tracks(KINDS.index(kind), (x, y), yaw, (speed * math.cos(yaw), speed * math.sin(yaw)))
    added["held"] = hold
    tracks = state.tracks[0]
    tracks = tracks[tracks["score"] > 0]
    nearest_first = tracks[np.hypot(*tracks["centre"][:, :2].T).argsort()]
    return state.with_tracks(np.concatenate([added, nearest_first[: state.tracks.shape[1] - 1]]))


def remove_object(state: TokenState, x: float, y: float) -> TokenState:
    return state.with_tracks(np.delete(state.tracks[0], _find(state, x, y)))


def move_object(state: TokenState, x: float, y: float, to_x: float, to_y: float) -> TokenState:
    tracks = state.tracks[0].copy()
    tracks["centre"][_find(state, x, y), :2] = to_x, to_y
    return state.with_tracks(tracks)


def edited_occupancy(scan: Array, state: TokenState, grid: BevGrid) -> Array:
    """A scan's (rows, columns) occupancy, without the objects that edits took away and with those they put in."""
    if state.unedited is None:
        return scan

    def covered(tracks: Array, others: Array, margin: float) -> Array:
        same = (tracks["centre"][:, None] == others["centre"]).all(-1).any(1)
        own = tracks[(tracks["score"] > 0) & ~same]
        return paint(rectangles(own["centre"], own["yaw"], own["size"] + margin), grid)[0]

    before, after = state.unedited, state.tracks[0]
    return np.maximum(scan * (covered(before, after, MARGIN) == 0), covered(after, before, 0))


def _find(state: TokenState, x: float, y: float) -> int:
    tracks = state.tracks[0]
    distances = np.where(tracks["score"] > 0, np.hypot(*(tracks["centre"][:, :2] - (x, y)).T), np.inf)
    if not distances.min() <= NEAR:
        raise InputError(f"the model sees no object within {NEAR:g} m of x={x:g}, y={y:g}")
    return int(distances.argmin())
