"""Keeping a world model's state through a drive."""

import math
from dataclasses import replace
from typing import Any

from drivewm.core.driving import Observation
from drivewm.core.forecast import WorldModel
from drivewm.core.frame import Course
from drivewm.sim.bearings import Bearings


class Memory:
    def __init__(self, model: WorldModel[Any]) -> None:
        self.model = model
        self.rig = model.rig.model_copy(update={"rate_hz": 1 / model.step_s})
        self.bearings: Bearings | None = None
        self._state: Any = None
        self._time = -math.inf

    def keep_bearings(self, observation: Observation) -> Bearings:
        """Call on every tick."""
        self.bearings = self.bearings or Bearings(observation)
        self.bearings.update(observation)
        return self.bearings

    def observe(self, observation: Observation) -> Any:
        """Call on each tick with a frame. After a frame was lost, it starts afresh."""
        assert observation.frame and self.bearings
        frame = replace(observation.frame, course=Course(observation.route, *self.bearings.facts(observation)))
        follows = abs(frame.time - self._time - self.model.step_s) < 0.2 * self.model.step_s
        self._state, self._time = self.model.observe(frame, self._state if follows else None), frame.time
        return self._state
