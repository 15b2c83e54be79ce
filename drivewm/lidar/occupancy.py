"""Top-down occupancy from one scan, with no labels."""

import numpy as np
from scipy.ndimage import minimum_filter

from drivewm.core.forecast import BevGrid
from drivewm.core.geometry import Array

LOWEST, HIGHEST = 0.35, 2.5  # metres above the ground: over a kerb, under a branch
GROUND_WINDOW = 4.0
STEEPEST_GROUND = 0.06


def occupancy(points: Array, grid: BevGrid) -> Array:
    """(rows, columns) bool: cells with a return at a height that a car would hit."""
    row, column, inside = grid.locate(points)
    row, column, (x, y, z) = row[inside], column[inside], points[inside, :3].T
    cell = row * grid.columns + column
    lowest = np.full(grid.rows * grid.columns, np.inf, dtype=z.dtype)
    np.minimum.at(lowest, cell, z)
    window = (round(GROUND_WINDOW / grid.cell_y) | 1, round(GROUND_WINDOW / grid.cell_x) | 1)
    ground = minimum_filter(lowest.reshape(grid.rows, grid.columns), window)[row, column]
    # The lowest return nearby is the ground, unless no road could rise or fall that far.
    limit = STEEPEST_GROUND * np.hypot(x, y)
    height = z - ground.clip(-limit, limit)
    occupied = np.zeros(grid.rows * grid.columns, dtype=bool)
    occupied[cell[(height > LOWEST) & (height < HIGHEST)]] = True
    return occupied.reshape(grid.rows, grid.columns)
