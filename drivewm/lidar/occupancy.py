"""Top-down occupancy and relief from one scan, with no labels."""

import numpy as np
from scipy.ndimage import minimum_filter

from drivewm.core.geometry import Array
from drivewm.core.grid import BevGrid
from drivewm.lidar.ground import Ground
from drivewm.lidar.own_returns import without_own_returns

LOWEST, HIGHEST = 0.35, 2.5  # metres above the ground: over a kerb, under a branch
GROUND_WINDOW = 4.0
KERB = 0.2
RELIEF_LAYERS = 3


def relief(points: Array, grid: BevGrid) -> Array:
    """(RELIEF_LAYERS, rows, columns) in [0, 1], and zero where no beam landed.

    Occupancy: whether a return is at a height that a car would hit. The highest return. The brightest.
    """
    points = without_own_returns(points)
    row, column, inside = grid.locate(points)
    row, column, (_, _, z, intensity) = row[inside], column[inside], points[inside, :4].T
    cell = row * grid.columns + column
    lowest = np.full(grid.rows * grid.columns, np.inf, dtype=z.dtype)
    np.minimum.at(lowest, cell, z)
    window = (round(GROUND_WINDOW / grid.cell_y) | 1, round(GROUND_WINDOW / grid.cell_x) | 1)
    ground = minimum_filter(lowest.reshape(grid.rows, grid.columns), window)[row, column]
    # The lowest return nearby shows a kerb best, unless it is far from the ground as the whole scan has it.
    surface = Ground.under(points).height_at(points)[inside]
    height = z - ground.clip(surface - KERB, surface + KERB)
    layers = np.zeros((RELIEF_LAYERS, grid.rows * grid.columns), np.float32)
    layers[0, cell[(height > LOWEST) & (height < HIGHEST)]] = 1
    # The root spreads out the low heights, where the kerbs are.
    np.maximum.at(layers[1], cell, np.sqrt((height.clip(0, 3.0) + 0.05) / 3.05).astype(np.float32))
    np.maximum.at(layers[2], cell, intensity.astype(np.float32))
    return layers.reshape(-1, grid.rows, grid.columns)


def occupancy(points: Array, grid: BevGrid) -> Array:
    """(rows, columns) bool."""
    return relief(points, grid)[0] > 0
