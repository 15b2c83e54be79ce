"""A dense route, and following one's place along it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import Array, headings

SPACING = 1.0
# The Leaderboard's commands. The first three hold inside junctions.
TURN_LEFT, TURN_RIGHT, GO_STRAIGHT, FOLLOW_LANE, CHANGE_LEFT, CHANGE_RIGHT = range(1, 7)


class Guess(NamedTuple):
    """A stretch of a route that could also run otherwise."""

    first: int
    lines: Array  # (alternatives, N, 2) for the points from `first` on


@dataclass(frozen=True)
class Route:
    """Lane centres every `SPACING` metres, so that an index is also a distance."""

    points: Array  # (N, 3) in the world
    speed_limit: Array  # (N,) m/s
    commands: Array  # (N,)
    guesses: tuple[Guess, ...] = ()  # where it was made from a sparse plan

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

    @cached_property
    def in_junction(self) -> Array:
        return self.commands <= GO_STRAIGHT

    def pose_at(self, distances: Array) -> tuple[Array, Array]:
        """(N, 2) points and (N,) headings. Past either end, the line runs straight on."""
        index = np.rint(distances / SPACING).astype(int).clip(0, len(self.points) - 1)
        yaw, rest = self.yaw[index], (distances - index * SPACING)[:, None]
        points = self.points[index, :2] + rest * np.stack([np.cos(yaw), np.sin(yaw)], axis=1)
        return points, np.interp(distances / SPACING, np.arange(len(self.yaw)), self.yaw)

    def locate(self, x: float, y: float, near: float, reach: int = 8) -> tuple[float, float]:
        """Distance along the route and offset to its left, searching `reach` points either side of `near`."""
        first = max(min(int(near / SPACING), len(self.points) - 1) - reach, 0)
        window = self.points[first : first + 2 * reach + 1]
        index = first + int(np.hypot(window[:, 0] - x, window[:, 1] - y).argmin())
        dx, dy, yaw = x - self.points[index, 0], y - self.points[index, 1], self.yaw[index]
        cos, sin = np.cos(yaw), np.sin(yaw)
        return float(index * SPACING + dx * cos + dy * sin), float(dy * cos - dx * sin)
