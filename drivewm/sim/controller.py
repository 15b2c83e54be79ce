"""From a path and a speed to throttle, brake and steer."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter1d

from drivewm.core.driving import EGO_CENTRE, WHEELBASE, Control, Observation
from drivewm.core.geometry import Array, leftward
from drivewm.core.route import FOLLOW_LANE, SPACING, Route
from drivewm.sim.vehicle import FULL_BRAKE, FULL_THROTTLE, MAX_WHEEL_ANGLE, drag

CORNERING, SLOWING = 2.5, 2.0  # m/s^2
SPEED_RESPONSE_S = 0.3
MAX_ACCELERATION = 2.5
GENTLE_BEND = 0.1  # the curvature up to which an ordinary lane has room for the nose
CUT, CUT_SPREAD, DEEPEST_CUT = (
    10.0,
    2.0,
    1.1,
)  # metres: for each unit of curvature beyond, along the route, at most


def speed_profile(route: Route, top_speed: float) -> Array:
    """The speed at each point that keeps to the limit, and slows in time for bends."""
    allowed = np.minimum(np.sqrt(CORNERING / abs(route.curvature).clip(1e-4, 0.3)), route.speed_limit)
    slack = 2 * SLOWING * SPACING * np.arange(len(allowed))
    squared = allowed.clip(max=top_speed) ** 2 + slack
    return np.sqrt(np.minimum.accumulate(squared[::-1])[::-1] - slack)


def corner_cuts(route: Route) -> Array:
    """How far to the left of each point to aim, so that the car's nose stays in its lane in a tight bend.

    Pure pursuit keeps the rear axle on the path, and the nose then swings out by more the tighter the bend is.
    """
    excess = route.curvature - route.curvature.clip(-GENTLE_BEND, GENTLE_BEND)
    return gaussian_filter1d(CUT * excess, CUT_SPREAD / SPACING).clip(-DEEPEST_CUT, DEEPEST_CUT)


def track(observation: Observation, path: Array, target_speed: float) -> Control:
    """Pure pursuit of an (N, 2) world path, and pedals from the inverse of the vehicle's model."""
    world_from_ego, speed = observation.world_from_ego, observation.speed
    local = (path - world_from_ego[:2, 3]) @ world_from_ego[:2, :2]
    distance = np.hypot(local[:, 0], local[:, 1])
    nearest, reach = int(distance.argmin()), 2.8 + 0.3 * speed
    x, y = (np.interp(reach, np.maximum.accumulate(distance[nearest:]), axis[nearest:]) for axis in local.T)
    steer = math.atan(2 * WHEELBASE * y / max(x * x + y * y, 1.0)) / MAX_WHEEL_ANGLE
    steer = min(max(steer, -1.0), 1.0)
    if target_speed < 0.1 and speed < 1:
        return Control(0.0, 0.5, steer)
    push = min((target_speed - speed) / SPEED_RESPONSE_S, MAX_ACCELERATION) + drag(speed)
    return Control(max(push / FULL_THROTTLE, 0.0), min(max(-push / FULL_BRAKE, 0.0), 1.0), steer)


class RouteFollower:
    """Keeps an agent's place on its route."""

    def __init__(self, route: Route, top_speed: float, progress: float = 0.0) -> None:
        # The line runs on past the goal, so that there is always something to aim at.
        beyond = np.arange(1, 121)[:, None] * SPACING * (math.cos(route.yaw[-1]), math.sin(route.yaw[-1]), 0)
        points = np.concatenate([route.points, route.points[-1] + beyond])
        limits = np.pad(route.speed_limit, (0, len(beyond)), mode="edge")
        self.route = Route(points, limits, np.pad(route.commands, (0, len(beyond)), constant_values=FOLLOW_LANE))
        self.speeds = speed_profile(self.route, top_speed)
        self._left = leftward(self.route.yaw)
        self.progress, self.offset = progress, 0.0  # of the ego's middle

    def update(self, observation: Observation) -> None:
        x, y, _, _ = observation.world_from_ego @ (EGO_CENTRE, 0, 0, 1)
        self.progress, self.offset = self.route.locate(x, y, self.progress)

    @property
    def index(self) -> int:
        return min(max(int(self.progress / SPACING), 0), len(self.speeds) - 100)

    def path(self, offsets: Array) -> Array:
        """(..., N, 2) points from `index` on, moved to the left by (..., N) offsets."""
        ahead = slice(self.index, self.index + offsets.shape[-1])
        return self.route.points[ahead, :2] + offsets[..., None] * self._left[ahead]
