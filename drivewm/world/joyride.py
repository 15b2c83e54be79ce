"""Steering the world model with four keys."""

from collections.abc import Collection, Sequence

import numpy as np

from drivewm.core.frame import Frame
from drivewm.world.commands import ACCELERATION, BRAKING, CORNERING, FASTEST, TURN_CURVATURE
from drivewm.world.config import SamplingConfig
from drivewm.world.context import last_speed
from drivewm.world.film import Still
from drivewm.world.model import TokenWorldModel
from drivewm.world.tokenizers import to_pixels


class Joyride:
    def __init__(
        self, model: TokenWorldModel, context: Sequence[Frame], config: SamplingConfig, seed: int
    ) -> None:
        self.model, self.config, self.seed = model, config, seed
        self._start, self._first_speed = model.observe_all(context), last_speed(context)
        self.restart()

    def restart(self) -> None:
        """The same scene, with another future."""
        self._rollout, self.seed = self.model.rollout(self._start, 1, self.config, self.seed), self.seed + 1
        self.speed, self.time, self.text = self._first_speed, 0.0, ""

    def step(self, keys: Collection[str], text: str) -> Still:
        """Without up or down it keeps its speed. A text that is refused changes nothing."""
        step_s = self.model.step_s
        if text != self.text:
            self._rollout.tell(self.model.prompt([text]))
            self.text = text
        push = ACCELERATION * ("up" in keys) - BRAKING * ("down" in keys)
        self.speed = min(max(self.speed + push * step_s, 0.0), max(FASTEST, self.speed))
        curvature = (("left" in keys) - ("right" in keys)) * min(
            TURN_CURVATURE, CORNERING / max(self.speed, 1) ** 2
        )
        tokens = self._rollout.step(np.array([[[self.speed, curvature]]])).tokens
        self.time += step_s
        pictures = to_pixels(self.model.perception.preview(tokens[0])).cpu().numpy()
        return Still(self.time, list(pictures), self._rollout.state.maps[0].cpu().numpy())
