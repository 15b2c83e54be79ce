"""The agent of each family that learns from reward: it holds its controller's manoeuvre until the next frame."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from drivewm.core.driving import Agent, Control, Observation
from drivewm.core.geometry import Array
from drivewm.core.route import SPACING
from drivewm.planning.memory import Memory
from drivewm.sim.controller import MAX_ACCELERATION, SPEED_RESPONSE_S, track
from drivewm.world.families.view import LANE_WIDTH
from drivewm.world.families.view_model import ViewState, ViewWorldModel

SWERVE = 0.3 * SPACING * np.arange(1, 26)  # how far it can have moved over, at each point ahead


class Manoeuvring(Agent):
    def __init__(self, model: ViewWorldModel, decide: Callable[[Tensor], Tensor] | None = None) -> None:
        self._memory, self._decide = Memory(model), decide or model.network.decide
        self.rig = self._memory.rig
        self.state: ViewState | None = None
        self._intent: tuple[Array, float, Observation] | None = None  # a path, an acceleration, and since when

    def act(self, observation: Observation) -> Control:
        follower = self._memory.keep_bearings(observation).follower
        if observation.frame is not None:
            self.state = self._memory.observe(observation)
            with torch.inference_mode():
                push, side = self._decide(self.state.latent)[0].tolist()
            offsets = np.clip(side * LANE_WIDTH, follower.offset - SWERVE, follower.offset + SWERVE)
            self._intent = follower.path(offsets), push * MAX_ACCELERATION, observation
        if self._intent is None:
            return Control(brake=1.0)
        path, acceleration, since = self._intent
        speed = since.speed + acceleration * (observation.time - since.time + SPEED_RESPONSE_S)
        return track(observation, path, min(speed, follower.speeds[follower.index + 2]))
