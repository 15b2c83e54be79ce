"""The protocol that planners know world models by."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, transform_points, yaw_of
from drivewm.core.grid import BevGrid
from drivewm.core.raster import paint, rectangles
from drivewm.core.rig import Rig

KINDS = ("vehicle", "cyclist", "pedestrian", "barrier")
VEHICLE, CYCLIST, PEDESTRIAN, BARRIER = range(len(KINDS))
BLUR = 3.5  # width of the even spread that is about as wide as a Laplace distribution of scale one
MARGIN = 1.0  # metres that an object's returns may lie outside its box, both sides together
UNLIKELY = 0.02


@dataclass(frozen=True)
class Objects:
    """N road users and barriers, and the M ways that each may go in B futures. All is in the present ego frame."""

    kinds: Array  # (N,) places in KINDS
    sizes: Array  # (N, 2) length and width
    now: Array  # (N, 3) x, y and yaw
    velocities: Array  # (N, 2) as observed
    poses: Array  # (B, N, M, T, 3)
    spreads: Array  # (B, N, M, T, 2) Laplace scales, along the object and across it
    chances: Array  # (B, N, M). They add up to the chance that the object is real

    @cached_property
    def moving(self) -> Array:
        """(B, N) bool: it is expected to leave its place."""
        shifts = np.linalg.norm(self.poses[..., -1, :2] - self.now[:, None, :2], axis=-1)
        return ((shifts > MARGIN) * self.chances).sum(-1) > self.chances.sum(-1) / 2

    def painted(self, grid: BevGrid, now_from_ego: Array, shown: Array | bool = True) -> Array:
        """(B, T, rows, columns): the chance that one of the (B, N) `shown` covers a cell, from (B, T) poses."""
        (futures, steps), ego_from_now = now_from_ego.shape[:2], np.linalg.inv(now_from_ego)
        poses, spreads = (np.moveaxis(part, 3, 1) for part in (self.poses, self.spreads))
        shapes = rectangles(
            transform_points(ego_from_now[:, :, None], poses[..., :2]),
            poses[..., 2] + yaw_of(ego_from_now)[..., None, None],
            self.sizes[:, None],
            np.arange(futures * steps).reshape(futures, steps, 1, 1),
            (self.chances * (self.chances > UNLIKELY) * np.asarray(shown)[..., None])[:, None],
        )
        shapes["end_blur"], shapes["side_blur"] = np.moveaxis(BLUR * spreads, -1, 0)
        return paint(shapes, grid, futures * steps).reshape(futures, steps, grid.rows, grid.columns)


@dataclass(frozen=True)
class Forecast:
    """B futures of T steps. A model gives either `frames`, or the `present` and its `objects`."""

    grid: BevGrid
    now_from_ego: Array  # (B, T, 3, 3) the poses that the actions lead to
    frames: Array | None = None  # (B, T, rows, columns) chances of occupancy, each seen from its pose
    present: Array | None = None  # (rows, columns) occupancy
    objects: Objects | None = None
    # Of the present, from models that know them.
    drivable: Array | None = None  # (rows, columns) probabilities
    stop_lines: Array | None = None
    signal: Array | None = None  # probability of each of `road.SIGNALS`
    stop_line_m: float | None = None  # from the rear axle to that signal's line

    @property
    def finite(self) -> bool:
        objects = (self.objects.poses, self.objects.spreads, self.objects.chances) if self.objects else ()
        return all(np.isfinite(part).all() for part in (self.frames, self.present, *objects) if part is not None)

    @cached_property
    def standing(self) -> Array:
        """(B, rows, columns): the present, without the objects that will leave."""
        assert self.present is not None and self.objects
        objects, futures = self.objects, len(self.now_from_ego)
        now = np.broadcast_to(objects.now, (futures, *objects.now.shape))
        shapes = rectangles(now, now[..., 2], objects.sizes + MARGIN, np.arange(futures)[:, None], objects.moving)
        return self.present * (paint(shapes, self.grid, futures) == 0)

    @cached_property
    def occupancy(self) -> Array:
        """(B, T, rows, columns), each step in the frame that the ego has reached by then."""
        if self.frames is not None:
            return self.frames
        assert self.objects
        standing = np.stack(list(map(self.grid.moved, self.standing, self.now_from_ego)))
        return np.maximum(standing, self.objects.painted(self.grid, self.now_from_ego, self.objects.moving))


class WorldModel[State](Protocol):
    rig: Rig
    step_s: float

    def observe(self, frame: Frame, state: State | None) -> State:
        """Take in a frame that follows `state` by `step_s`. The old state stays valid."""
        ...

    def imagine(self, state: State, actions: Array, react: bool = True) -> Forecast:
        """Forecast one future for each of (B, T, 2) action sequences.

        Without `react`, others should behave as if they did not know the actions, where the model can do that.
        """
        ...
