"""A dense route, and following one's place along it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drivewm.core.geometry import Array, headings

SPACING = 1.0


@dataclass(frozen=True)
class Route:
    """Lane centres every `SPACING` metres, so that an index is also a distance."""

    points: Array  # (N, 3) in the world
    speed_limit: Array  # (N,) m/s

    @property
    def length(self) -> float:
        return (len(self.points) - 1) * SPACING

    @cached_property
    def yaw(self) -> Array:
        return headings(self.points)

    @cached_property
    def curvature(self) -> Array:
        """Averaged over 5 m, which hides the kinks where lanes join."""
        turn = np.pad(np.gradient(self.yaw) / SPACING, 2, mode="edge")
        return np.convolve(turn, np.full(5, 0.2), mode="valid")

    def locate(self, x: float, y: float, near: float, reach: int = 8) -> tuple[float, float]:
        """Distance along the route and offset to its left, searching `reach` points either side of `near`."""
        first = max(min(int(near / SPACING), len(self.points) - 1) - reach, 0)
        window = self.points[first : first + 2 * reach + 1]
        index = first + int(np.hypot(window[:, 0] - x, window[:, 1] - y).argmin())
        dx, dy, yaw = x - self.points[index, 0], y - self.points[index, 1], self.yaw[index]
        cos, sin = np.cos(yaw), np.sin(yaw)
        return float(index * SPACING + dx * cos + dy * sin), float(dy * cos - dx * sin)
