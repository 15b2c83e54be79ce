"""Changing a scene before its future is drawn. Each frame is drawn to the layout of the tracks, as in GAIA-2."""

import math

import numpy as np

from drivewm.core.errors import InputError
from drivewm.core.forecast import KINDS
from drivewm.world.state import TokenState
from drivewm.world.tracks import invented_tracks

NEAR = 3.0  # metres from a named place to the object that is meant


def add_object(
    state: TokenState, kind: str, x: float, y: float, yaw: float = 0.0, speed: float = 0.0
) -> TokenState:
    """Places are in the ego frame."""
    if kind not in KINDS:
        raise InputError(f"object {kind!r}: choose from {', '.join(KINDS)}")
    added = invented_tracks(KINDS.index(kind), (x, y), yaw, (speed * math.cos(yaw), speed * math.sin(yaw)))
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


def _find(state: TokenState, x: float, y: float) -> int:
    tracks = state.tracks[0]
    distances = np.where(tracks["score"] > 0, np.hypot(*(tracks["centre"][:, :2] - (x, y)).T), np.inf)
    if not distances.min() <= NEAR:
        raise InputError(f"the model sees no object within {NEAR:g} m of x={x:g}, y={y:g}")
    return int(distances.argmin())
