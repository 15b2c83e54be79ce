"""A pose from noisy fixes, a compass and a speedometer."""

import math

import numpy as np

from drivewm.core.geometry import Array, pose, wrap_angle

# The least share of each fix. Dead reckoning in between keeps the motion smooth, which tracking needs.
LEAST_GAIN = 0.015


class Localiser:
    def __init__(self, yaw: float) -> None:
        """`yaw` stands until the compass has a reading."""
        self._position, self._yaw, self._speed = np.zeros(2), yaw, 0.0
        self._time: float | None = None
        self._fixes = 0

    def update(self, time: float, fix: Array, yaw: float, speed: float) -> Array:
        """`world_from_ego` on flat ground, given a fix of the rear axle. Readings that are NaN are passed over."""
        turn = wrap_angle(yaw - self._yaw) if math.isfinite(yaw) else 0.0
        speed = speed if math.isfinite(speed) else self._speed
        moved = 0.0 if self._time is None else (time - self._time) * (speed + self._speed) / 2
        heading = self._yaw + turn / 2
        self._position = self._position + moved * np.array([math.cos(heading), math.sin(heading)])
        self._time, self._yaw, self._speed = time, self._yaw + turn, speed
        if np.isfinite(fix).all():
            self._fixes += 1
            self._position += max(1 / self._fixes, LEAST_GAIN) * (fix - self._position)
        return pose(self._position[0], self._position[1], yaw=self._yaw)
