"""The places along a route where a light or a sign may hold the ego."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.route import SPACING, Route
from drivewm.sim.maps.network import STOP_SIGN, TRAFFIC_LIGHT, lane_pose
from drivewm.sim.maps.town import town_of

NOTHING, SIGN, LIGHT = range(3)


class Gate(NamedTuple):
    distance: float  # along the route
    kind: int | None  # None without a map


@lru_cache(maxsize=6)
def _stop_lines(opendrive: str) -> Array:
    """(N, 5) x, y, z, yaw and kind."""
    lanes, points = town_of(opendrive, "the agent's map").network[:2]
    kinds = {STOP_SIGN: SIGN, TRAFFIC_LIGHT: LIGHT}
    lines = [
        (*lane_pose(lanes, points, number, lane["gate_s"]), kinds[lane["control"]])
        for number, lane in enumerate(lanes)
        if lane["control"] in kinds
    ]
    return np.array(lines).reshape(-1, 5)


def find_gates(route: Route, opendrive: str | None) -> list[Gate]:
    """A map's stop lines. Without one, each junction's mouth may have one."""
    if opendrive is None:
        mouths = np.flatnonzero(np.diff(route.in_junction.astype(int)) > 0)
        return [Gate((index + 0.5) * SPACING, None) for index in mouths.tolist()]
    gates = []
    for x, y, z, yaw, kind in _stop_lines(opendrive):
        near = np.linalg.norm(route.points - (x, y, z), axis=1) < 1.5
        passes = np.flatnonzero(near & (np.cos(route.yaw - yaw) > 0.7))
        for index in passes[np.diff(passes, prepend=-9) > 5].tolist():
            gates.append(Gate(route.locate(x, y, index * SPACING, reach=3)[0], int(kind)))
    gates.sort()
    return [
        gate for before, gate in zip([None, *gates], gates) if not before or gate.distance > before.distance + 2
    ]
