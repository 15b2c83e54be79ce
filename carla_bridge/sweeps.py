"""CARLA's LiDAR turns only part of the way in a tick."""

import math
from collections import deque

import numpy as np

from drivewm.core.driving import TICK
from drivewm.core.geometry import Array, move_cloud

ROTATION_HZ = 10  # the Leaderboard's
PARTS = round(1 / (ROTATION_HZ * TICK))
# The seams between the halves are at the sensor's front and back. Turned so, they are at the car's sides.
SEAMS_ASIDE = math.pi / 2


def swept(points: Array, start: float, turn: float) -> Array:
    """The points, in CARLA's axes, that the beams pass in turning by `turn` radians from `start`."""
    # The shift keeps a beam that is exactly at a seam on one side of it.
    return points[(np.arctan2(points[:, 1], points[:, 0]) - start + 1e-4) % math.tau < turn]


class Sweeps:
    """Joins the last parts into one scan, each moved by the ego's motion since."""

    def __init__(self) -> None:
        self._parts: deque[tuple[Array, Array]] = deque(maxlen=PARTS)

    def add(self, points: Array, world_from_sensor: Array) -> None:
        self._parts.append((points, world_from_sensor))

    @property
    def whole(self) -> bool:
        return len(self._parts) == PARTS

    def scan(self, ego_from_sensor: Array) -> Array:
        ego_from_world = ego_from_sensor @ np.linalg.inv(self._parts[-1][1])
        return np.concatenate([move_cloud(ego_from_world @ pose, points) for points, pose in self._parts])
