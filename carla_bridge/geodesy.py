"""Latitude and longitude. CARLA has two ways to make them, which disagree on where north is."""

import math
import re
from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import Array

RADIUS = 6378137.0
TRANSVERSE_RADIUS = 0.9996 * RADIUS


def _mercator(latitude: Array | float) -> Array:
    return np.log(np.tan(np.radians(45 + np.asarray(latitude) / 2)))


def _latitude(mercator: float) -> float:
    return 2 * math.degrees(math.atan(math.exp(mercator))) - 90


class Origin(NamedTuple):
    """Where a map's (0, 0) is. Positions are in our axes, and angles in degrees."""

    latitude: float
    longitude: float

    @classmethod
    def of_map(cls, opendrive: str) -> "Origin":
        found = [
            re.search(rf"\+{name}_0=(-?\d+\.?\d*(?:e[-+]?\d+)?)", opendrive[: 1 << 16]) for name in ("lat", "lon")
        ]
        return cls(float(found[0][1]), float(found[1][1])) if found[0] and found[1] else cls(42.0, 2.0)

    @classmethod
    def of_plan(cls, positions: Array, fixes: Array) -> "Origin":
        """From (N, 2) positions, and the latitudes and longitudes that the Leaderboard gave them."""
        origin = cls(*fixes[0].tolist())
        for _ in range(4):  # the scale depends a little on the answer
            x, y = positions[0] / origin.scale
            origin = cls(_latitude(float(_mercator(fixes[0, 0])) - y), fixes[0, 1] - math.degrees(x))
        return origin

    @property
    def scale(self) -> float:
        return RADIUS * math.cos(math.radians(self.latitude))

    def mercator_fix(self, x: float, y: float) -> tuple[float, float]:
        """As the Leaderboard's plans have it, and the sensor up to 0.9.15."""
        return _latitude(float(_mercator(self.latitude)) + y / self.scale), self.longitude + math.degrees(
            x / self.scale
        )

    def from_mercator(self, latitude: float, longitude: float) -> Array:
        north = _mercator(latitude) - _mercator(self.latitude)
        return self.scale * np.array([np.radians(longitude - self.longitude), north])

    def transverse_fix(self, x: float, y: float) -> tuple[float, float]:
        """As the sensor of 0.9.16 has it: north is our -y."""
        east, north = x / TRANSVERSE_RADIUS, math.radians(self.latitude) - y / TRANSVERSE_RADIUS
        longitude = self.longitude + math.degrees(math.atan2(math.sinh(east), math.cos(north)))
        return math.degrees(math.asin(math.sin(north) / math.cosh(east))), longitude

    def from_transverse(self, latitude: float, longitude: float) -> Array:
        up, round_ = np.radians([latitude, longitude - self.longitude])
        north = np.arctan2(np.tan(up), np.cos(round_)) - math.radians(self.latitude)
        return TRANSVERSE_RADIUS * np.array([np.arctanh(np.cos(up) * np.sin(round_)), -north])
