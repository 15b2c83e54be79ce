"""What an agent knows of its place without looking."""

import math

from drivewm.core.driving import Observation
from drivewm.sim.controller import RouteFollower
from drivewm.sim.expert import TOP_SPEED
from drivewm.sim.maps.gates import NOTHING, Gate, find_gates


class Bearings:
    def __init__(self, first: Observation) -> None:
        self.follower = RouteFollower(first.route, TOP_SPEED)
        self._gates, self._halted_at = find_gates(first.route, first.opendrive), 0.0

    def update(self, observation: Observation) -> None:
        self.follower.update(observation)
        self._halted_at = self.follower.progress if observation.speed < 0.05 else self._halted_at

    def facts(self, observation: Observation) -> tuple[float, float, float, float, int]:
        """The first fields of an ADVICE record. A gate of unknown kind is -1."""
        progress = self.follower.progress
        distance, kind = next((gate for gate in self._gates if gate.distance > progress), Gate(math.inf, NOTHING))
        return observation.speed, progress, progress - self._halted_at, distance, -1 if kind is None else kind
