"""Keeping a world model's state through a drive."""

import math
from typing import Any

from drivewm.core.forecast import WorldModel
from drivewm.core.frame import Frame


class Memory:
    def __init__(self, model: WorldModel[Any]) -> None:
        self.model = model
        self.rig = model.rig.model_copy(update={"rate_hz": 1 / model.step_s})
        self._state: Any = None
        self._time = -math.inf

    def observe(self, frame: Frame) -> Any:
        """After a frame was lost, it starts afresh."""
        follows = abs(frame.time - self._time - self.model.step_s) < 0.2 * self.model.step_s
        self._state, self._time = self.model.observe(frame, self._state if follows else None), frame.time
        return self._state
