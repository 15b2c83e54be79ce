"""The lanes of a town as flat arrays, which is how the traffic kernels read them."""

from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel

NONE = -1
MAX_LINKS = 8
DRIVING, PAVEMENT, PARKING = range(3)
FREE, GIVE_WAY, STOP_SIGN, TRAFFIC_LIGHT = range(4)
STRAIGHT, RIGHT, LEFT = range(3)  # in order of priority

POINT = np.dtype(
    [(name, "f8") for name in ("x", "y", "z", "yaw", "cos", "sin", "width", "speed_limit", "curve_speed", "s")]
    + [("lane", "i8")],
    align=True,
)
LANE = np.dtype(
    [
        ("kind", "i8"),
        ("first", "i8"),  # its points are first, first + 1, ... first + count - 1
        ("count", "i8"),
        ("length", "f8"),
        ("density", "f8"),  # point intervals in a metre
        ("successors", "i8", MAX_LINKS),
        ("successor_count", "i8"),
        ("predecessor", "i8"),
        ("left", "i8"),  # neighbours that run the same way
        ("right", "i8"),
        ("junction", "i8"),
        ("turn", "i8"),
        ("gated", "?"),  # a driver needs permission to pass `gate_s`: a junction's mouth, a light or a sign
        ("no_waiting", "?"),  # inside a junction, or too short a link between two, as in a roundabout
        ("gate_s", "f8"),
        ("setback", "f8"),  # how much further back than usual traffic waits at its gate
        ("control", "i8"),
        ("light", "i8"),
        ("first_conflict", "i8"),
        ("conflict_count", "i8"),
    ],
    align=True,
)
LIGHT = np.dtype([("group", "i8"), ("phase", "i8"), ("phases", "i8"), ("signal", "S32")], align=True)
CROSSWALK = np.dtype(
    [
        ("ends", "f8", (2, 3)),
        ("width", "f8"),
        ("pavement", "i8", 2),  # the lane that each end is on
        ("pavement_s", "f8", 2),
        ("light", "i8"),  # of the traffic that it crosses
    ],
    align=True,
)


class Network(NamedTuple):
    lanes: Array
    points: Array
    conflicts: Array  # for each junction lane, the lanes whose vehicles could touch its own
    lights: Array
    crosswalks: Array


@kernel(inline=True)
def point_index(lanes: Array, lane: int, s: float) -> int:
    record = lanes[lane]
    return record.first + min(max(int(s * record.density + 0.5), 0), record.count - 1)


@kernel(inline=True)
def lane_pose(lanes: Array, points: Array, lane: int, s: float) -> tuple[float, float, float, float]:
    """x, y, z and yaw at `s` metres along a lane."""
    record = lanes[lane]
    place = s * record.density
    index = min(max(int(place), 0), record.count - 2)
    a, b, share = points[record.first + index], points[record.first + index + 1], place - index
    return (
        a.x + share * (b.x - a.x),
        a.y + share * (b.y - a.y),
        a.z + share * (b.z - a.z),
        a.yaw + share * (b.yaw - a.yaw),
    )


def points_of(network: Network, lane: int) -> Array:
    first = network.lanes["first"][lane]
    return network.points[first : first + network.lanes["count"][lane]]


def successors_of(network: Network, lane: int) -> list[int]:
    return network.lanes["successors"][lane, : network.lanes["successor_count"][lane]].tolist()


def conflicts_of(network: Network, lane: int) -> list[int]:
    first = network.lanes["first_conflict"][lane]
    return network.conflicts[first : first + network.lanes["conflict_count"][lane]].tolist()


def xy(points: Array) -> Array:
    return np.stack([points["x"], points["y"]], axis=-1)


def xyz(points: Array) -> Array:
    return np.stack([points["x"], points["y"], points["z"]], axis=-1)
