"""The route as it lies ahead of the ego. A planner's route level hands it to the trajectory level."""

import math
from dataclasses import dataclass

import numpy as np

from drivewm.core.geometry import Array, flatten, leftward, transform_points, wrap_angle, yaw_of
from drivewm.core.route import SPACING
from drivewm.sim.controller import RouteFollower

AHEAD = np.arange(90) * SPACING


@dataclass(frozen=True)
class Goal:
    """The route in the ego frame, at the distances `AHEAD` of the rear axle, and how to drive it."""

    start: float  # the rear axle's distance along the whole route
    offset: float  # to the route's left
    points: Array  # (N, 2)
    yaw: Array  # (N,)
    speeds: Array  # (N,) the highest allowed
    swerve: Array  # (N,) how far to the left of the route to be
    stop: float = math.inf  # how far the ego may go

    def place(self, along: Array, offsets: Array) -> Array:
        """(..., 2) points of the ego frame."""
        x, y, yaw = (np.interp(along, AHEAD, values) for values in (*self.points.T, self.yaw))
        return np.stack([x, y], axis=-1) + offsets[..., None] * leftward(yaw)

    def locate(self, points: Array) -> tuple[Array, Array, Array]:
        """For (N, 2) points: how far along the route, how far to its left, and its heading there."""
        nearest = np.square(points[:, None] - self.points).sum(-1).argmin(1)
        (dx, dy), yaw = (points - self.points[nearest]).T, self.yaw[nearest]
        return AHEAD[nearest] + dx * np.cos(yaw) + dy * np.sin(yaw), dy * np.cos(yaw) - dx * np.sin(yaw), yaw


def open_road(follower: RouteFollower, pose: Array) -> Goal:
    """The goal where nothing is in the way, from a (4, 4) pose."""
    world_from_ego = flatten(pose)
    start, offset = follower.route.locate(world_from_ego[0, 2], world_from_ego[1, 2], follower.progress)
    points, yaw = follower.route.pose_at(start + AHEAD)
    yaw = yaw - yaw[0] + wrap_angle(yaw[0] - yaw_of(world_from_ego))
    speeds = np.interp((start + AHEAD) / SPACING + 3, np.arange(len(follower.speeds)), follower.speeds)
    points = transform_points(np.linalg.inv(world_from_ego), points)
    return Goal(start, offset, points, yaw, speeds, np.zeros(len(AHEAD)))
