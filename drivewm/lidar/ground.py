"""The height of the ground under a scan, with no labels."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel

CELL, CELLS = 2.5, 84  # a square round the ego
# From coarse to fine: how many cells are averaged, and how far over and under the surface a cell still counts.
PASSES = ((15, 0.8, 2.5), (11, 0.4, 1.5), (7, 0.25, 1.0), (5, 0.2, 0.6), (3, 0.15, 0.4), (3, 0.12, 0.3))
INERTIA = 0.05  # the share of a window that must hold returns to move the surface halfway to them
_MIDDLES = (np.arange(CELLS) + 0.5 - CELLS / 2) * CELL
# The further off, the more a slope may have added up to.
_LEEWAY = (1 + np.hypot(_MIDDLES[:, None], _MIDDLES) / 60).astype(np.float32)


@dataclass(frozen=True)
class Ground:
    heights: Array  # (CELLS, CELLS) along x and y, in the ego frame

    @classmethod
    def under(cls, points: Array) -> "Ground":
        """A smooth surface through the lowest return of each cell.

        A cell whose lowest return is well over the surface shows an object, and one well under it a reflection.
        """
        lowest, heights = _lowest_returns(points), np.zeros((CELLS, CELLS), np.float32)
        seen = np.isfinite(lowest)
        for window, over, under in PASSES:
            gaps = np.where(seen, lowest - heights, 0)
            weights = seen / (1 + np.square(np.square(gaps / np.where(gaps > 0, over * _LEEWAY, under * _LEEWAY))))
            sums = uniform_filter(np.stack([weights * gaps, weights]), window, axes=(1, 2))
            sums = uniform_filter(sums, window - 2, axes=(1, 2))  # twice, or the surface would have steps
            heights += sums[0] / (sums[1] + INERTIA)
        return cls(heights)

    def height_at(self, points: Array) -> Array:
        """For (N, 2+) points."""
        return _interpolated(self.heights, points)


@kernel()
def _lowest_returns(points: Array) -> Array:
    lowest = np.full((CELLS, CELLS), np.inf, np.float32)
    for index in range(len(points)):
        x, y = points[index, 0] / CELL + CELLS / 2, points[index, 1] / CELL + CELLS / 2
        if 0 <= x < CELLS and 0 <= y < CELLS:
            lowest[int(x), int(y)] = min(lowest[int(x), int(y)], points[index, 2])
    return lowest


@kernel()
def _interpolated(heights: Array, points: Array) -> Array:
    found = np.zeros(len(points), np.float32)
    for index in range(len(points)):
        x, y = points[index, 0] / CELL + (CELLS - 1) / 2, points[index, 1] / CELL + (CELLS - 1) / 2
        if np.isfinite(x + y):
            x, y = min(max(x, 0.0), CELLS - 1.001), min(max(y, 0.0), CELLS - 1.001)
            i, j = int(x), int(y)
            near = heights[i, j] + (y - j) * (heights[i, j + 1] - heights[i, j])
            far = heights[i + 1, j] + (y - j) * (heights[i + 1, j + 1] - heights[i + 1, j])
            found[index] = near + (x - i) * (far - near)
    return found
