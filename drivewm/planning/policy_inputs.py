"""What the policy is shown: the perceived scene, in coordinates that follow the route."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drivewm.core.driving import EGO_CENTRE
from drivewm.core.forecast import KINDS
from drivewm.core.geometry import Array
from drivewm.core.grid import BevGrid
from drivewm.core.road import SIGNAL_RANGE
from drivewm.core.route import SPACING, Route
from drivewm.sim.goal import AHEAD, Goal

ALONG, ACROSS = np.meshgrid(np.arange(2, 34, 0.5), np.arange(-4, 6, 0.5), indexing="ij")
WAYPOINTS = slice(0, 33, 4)
OWN_VALUES, OBJECT_VALUES = 62, 21 + len(KINDS)


class Scene(NamedTuple):
    """As perceived in one frame."""

    tracks: Array  # TRACK records
    maps: Array  # (2, rows, columns): occupancy and drivable area
    signal: Array  # the signal head's logits, and its metres to the line


class PolicyInputs(NamedTuple):
    own: Tensor  # (OWN_VALUES,)
    objects: Tensor  # (tracks, OBJECT_VALUES); the first value is zero in an empty place
    corridor: Tensor  # (2, along, across) the maps along the route


def _near_and_far(metres: Array | float) -> Array:
    """(..., 2): one value that is fine near zero, and one that is even."""
    return np.stack([np.tanh(np.asarray(metres) / 2), np.clip(metres, -50, 50) / 15], axis=-1)


def far_aside(objects: Array) -> Array:
    """Which of (N, OBJECT_VALUES) are more than 6 m from the route."""
    return abs(objects[:, 4]) > _near_and_far(6.0)[1]


def policy_inputs(scene: Scene, grid: BevGrid, road: Goal, route: Route, facts: tuple) -> PolicyInputs:
    """`facts` are the first fields of an ADVICE record."""
    speed, _, since_halt, gate, gate_kind = facts
    to_gate = min(gate - road.start - 2 * EGO_CENTRE - 2, SIGNAL_RANGE)
    chances = np.exp(scene.signal[:-1] - scene.signal[:-1].max())
    junction = route.in_junction[
        ((road.start + AHEAD[WAYPOINTS]) / SPACING).astype(int).clip(0, len(route.points) - 1)
    ]
    own = [
        *(
            _near_and_far(value)
            for value in (4 * speed, since_halt / 3, to_gate, scene.signal[-1] - 5, road.offset)
        ),
        (to_gate - speed**2 / 5) / 15 * np.ones(1),
        (gate_kind == np.arange(-1, 3)) * (to_gate < SIGNAL_RANGE),
        chances / chances.sum(),
        road.points[WAYPOINTS, 1] / 8,
        road.yaw[WAYPOINTS] * 2,
        road.speeds[WAYPOINTS] / 5,
        junction,
        np.log(chances / chances.sum() + 1e-3) / 4,
        np.tanh(8 * road.yaw[:1]),
    ]

    tracks = scene.tracks
    along, offset, heading = road.locate(tracks["centre"][:, :2])
    cos, sin, (dx, dy) = np.cos(heading), np.sin(heading), tracks["velocity"].T
    change = tracks["velocity"] - tracks["earlier_velocity"]
    objects = [
        tracks["score"][:, None],
        *(_near_and_far(values) for values in (along - 7, offset, dx * cos + dy * sin, dy * cos - dx * sin)),
        np.stack([np.cos(tracks["yaw"] - heading), np.sin(tracks["yaw"] - heading), tracks["turn"] * 4], axis=1),
        np.stack(
            [(change[:, 0] * cos + change[:, 1] * sin) / 2 * (tracks["age"] > 1), tracks["age"].clip(max=1)], 1
        ),
        np.stack([tracks["missed"], (along - 7 - speed) / 15, np.full(len(tracks), speed / 5)], axis=1),
        tracks["size"][:, :2] / 3,
        tracks["centre"][:, :2] / 15,
        tracks["kind"][:, None] == np.arange(len(KINDS)),
    ]
    places = road.place(ALONG, ACROSS)
    corridor = np.stack([grid.sample(layer, places) for layer in scene.maps])
    parts = np.concatenate(own), np.concatenate(objects, axis=1), corridor
    return PolicyInputs(*(torch.from_numpy(part.astype(np.float32)) for part in parts))
