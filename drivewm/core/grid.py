"""Top-down rasters."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from drivewm.core.geometry import Array, transform_points


@dataclass(frozen=True)
class BevGrid:
    """A top-down raster in the ego frame. Rows run along y and columns along x, both increasing."""

    x_min: float
    y_min: float
    cell_x: float
    cell_y: float
    rows: int
    columns: int

    def cell_centres(self) -> tuple[Array, Array]:
        """The x of each column, and the y of each row."""
        xs = self.x_min + (np.arange(self.columns) + 0.5) * self.cell_x
        return xs, self.y_min + (np.arange(self.rows) + 0.5) * self.cell_y

    def locate(self, points: Array) -> tuple[Array, Array, Array]:
        """Row and column of (..., 2+) points, clipped to the grid, and whether each is inside it."""
        row = np.floor((points[..., 1] - self.y_min) / self.cell_y).astype(np.int64)
        column = np.floor((points[..., 0] - self.x_min) / self.cell_x).astype(np.int64)
        inside = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
        return row.clip(0, self.rows - 1), column.clip(0, self.columns - 1), inside

    def sample(self, raster: Array, points: Array, beyond: float = 0.0) -> Array:
        """A (rows, columns) raster, interpolated at (..., 2) points."""
        row, column = (points[..., 1] - self.y_min) / self.cell_y, (points[..., 0] - self.x_min) / self.cell_x
        return map_coordinates(raster, [row - 0.5, column - 0.5], order=1, mode="grid-constant", cval=beyond)

    def moved(self, raster: Array, now_from_ego: Array) -> Array:
        """(..., rows, columns): a raster of the present, as seen from each of (..., 3, 3) poses."""
        centres = np.stack(np.meshgrid(*self.cell_centres()), axis=-1)
        return self.sample(raster, transform_points(now_from_ego[..., None, :, :], centres))
