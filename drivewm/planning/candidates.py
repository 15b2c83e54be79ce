"""Candidate trajectories: every target speed along every offset from the route."""

from dataclasses import dataclass

import numpy as np

from drivewm.core.driving import EGO_CENTRE, Observation
from drivewm.core.geometry import Array, headings
from drivewm.core.route import SPACING
from drivewm.planning.config import PlannerConfig
from drivewm.sim.controller import MAX_ACCELERATION, RouteFollower

PATH_POINTS = 95
BRAKING = 5.0
SUBSTEPS = 5


@dataclass(frozen=True)
class Candidates:
    offsets: Array  # (paths,)
    paths: Array  # (paths, PATH_POINTS, 2) in the world, from the follower's index on
    speeds: Array  # (speeds,) targets
    distances: Array  # (speeds, 1 + steps) of the ego's middle along a path, starting now

    def actions(self, path: int, speed: int, step_s: float) -> Array:
        """(steps, 2) speed and curvature of one candidate."""
        distance = self.distances[speed]
        yaw = np.interp(distance - EGO_CENTRE, np.arange(PATH_POINTS) * SPACING, headings(self.paths[path]))
        moved = np.diff(distance)
        return np.stack([moved / step_s, np.diff(yaw) / moved.clip(0.1)], axis=1)


def propose(observation: Observation, follower: RouteFollower, config: PlannerConfig, step_s: float) -> Candidates:
    offsets, along = np.array(config.offsets), np.arange(PATH_POINTS) * SPACING
    # Each path leaves from where the ego is, and has reached its offset after a second and a half.
    share = (along / (7 + 0.7 * observation.speed)).clip(max=1)
    paths = follower.path(follower.offset + (offsets[:, None] - follower.offset) * share * (2 - share))

    targets = np.linspace(0, config.top_speed, config.speeds + 1)
    allowed = follower.speeds[follower.index : follower.index + PATH_POINTS]
    speed = np.full(len(targets), observation.speed)
    distances = [np.full(len(targets), follower.progress - follower.index * SPACING)]
    tick = step_s / SUBSTEPS
    for _ in range(max(round(config.horizon_s / step_s), 1) * SUBSTEPS):
        wanted = np.minimum(targets, np.interp(distances[-1], along, allowed))
        speed = wanted.clip(speed - BRAKING * tick, speed + MAX_ACCELERATION * tick)
        distances.append(distances[-1] + speed * tick)
    return Candidates(offsets, paths, targets, np.stack(distances[::SUBSTEPS], axis=1))
