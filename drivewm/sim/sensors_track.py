"""The inputs of the Leaderboard's SENSORS track: no map, a sparse route, and a noisy position."""

from dataclasses import replace

import numpy as np

from drivewm.core.driving import Observation
from drivewm.core.geometry import yaw_of
from drivewm.core.localiser import Localiser
from drivewm.core.route import Route
from drivewm.core.sparse_route import densified, thinned

POSITION_NOISE = 0.55  # metres along each axis, drawn anew on every tick


class SensorsTrack:
    """Degrades observations, and makes the best of them: a filtered pose, and a guessed route."""

    def __init__(self, route: Route, seed: int) -> None:
        self.route, self._localiser = densified(thinned(route)), Localiser(float(route.yaw[0]))
        self._rng = np.random.default_rng([seed, 3])

    def __call__(self, seen: Observation) -> Observation:
        fix = seen.world_from_ego[:2, 3] + self._rng.normal(0, POSITION_NOISE, 2)
        pose = self._localiser.update(seen.time, fix, float(yaw_of(seen.world_from_ego)), seen.speed)
        frame = seen.frame and replace(seen.frame, world_from_ego=pose)
        return replace(seen, world_from_ego=pose, route=self.route, frame=frame, opendrive=None)
