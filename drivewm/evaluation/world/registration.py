"""The ego's motion between two top-down maps, by trying every arc. It learns nothing."""

import numpy as np
from scipy.ndimage import gaussian_filter

from drivewm.core.action import motion_of
from drivewm.core.geometry import Array, transform_points
from drivewm.core.grid import BevGrid

SPEEDS, CURVATURES = np.arange(0, 16.1, 0.5), np.arange(-0.16, 0.161, 0.01)
# One way of standing still is enough.
CANDIDATES = np.array([(speed, curvature) for speed in SPEEDS for curvature in (CURVATURES if speed else [0])])


def action_between_maps(before: Array, after: Array, grid: BevGrid, step_s: float) -> Array:
    """From two (rows, columns) occupancies."""
    rows, columns = np.nonzero(after > 0.25)
    xs, ys = grid.cell_centres()
    points = np.stack([xs[columns], ys[rows]], axis=1).astype(np.float32)
    row, column, inside = grid.locate(transform_points(motion_of(CANDIDATES, step_s), points))
    overlap = gaussian_filter(before, 0.7)[row, column] * inside * after[rows, columns]
    return CANDIDATES[(overlap.sum(1) / inside.sum(1).clip(1)).argmax()]
