"""The trivial baseline."""

import numpy as np

from drivewm.core.driving import Agent, Control, Observation
from drivewm.core.rig import Rig
from drivewm.sim.controller import RouteFollower, track
from drivewm.sim.expert import TOP_SPEED


class Blind(Agent):
    """Follows the route at the expert's cruising speed, and sees nothing."""

    rig = Rig()

    def __init__(self) -> None:
        self._follower: RouteFollower | None = None

    def act(self, observation: Observation) -> Control:
        follower = self._follower = self._follower or RouteFollower(observation.route, TOP_SPEED)
        follower.update(observation)
        return track(observation, follower.path(np.zeros(20)), follower.speeds[follower.index + 2])
