"""The protocol that planners know world models by."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, transform_points
from drivewm.core.rig import Rig

State = TypeVar("State")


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


@dataclass(frozen=True)
class Forecast:
    """B futures of T steps. Each step's grid is in the frame that the ego has reached by then."""

    grid: BevGrid
    occupancy: Array  # (B, T, rows, columns) probabilities
    now_from_ego: Array  # (B, T, 3, 3)
    # From models that know them. All but the first are of the present.
    objects: Array | None = None  # the whole outlines of road users and barriers, of which scans see one side
    drivable: Array | None = None  # (rows, columns) probabilities
    stop_lines: Array | None = None
    signal: Array | None = None  # probability of each of `road.SIGNALS`
    stop_line_m: float | None = None  # from the rear axle to that signal's line

    def occupancy_at(self, future: int, step: int, points: Array) -> Array:
        """Probabilities at (..., N, 2) points of the present ego frame; zero beyond the grid."""
        ego_from_now = np.linalg.inv(self.now_from_ego[future, step])
        row, column, inside = self.grid.locate(transform_points(ego_from_now, points))
        layers = [layer for layer in (self.occupancy, self.objects) if layer is not None]
        return np.max([layer[future, step, row, column] for layer in layers], axis=0) * inside


class WorldModel(Protocol[State]):
    rig: Rig
    step_s: float

    def observe(self, frame: Frame, state: State | None) -> State:
        """Take in a frame that follows `state` by `step_s`. The old state stays valid."""
        ...

    def imagine(self, state: State, actions: Array) -> Forecast:
        """Forecast one future for each of (B, T, 2) action sequences."""
        ...
