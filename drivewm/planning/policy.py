"""The imitation policy. It sees what the planner sees, and reacts without imagining anything."""

import numpy as np
import torch
from torch.utils.data import default_collate

from drivewm.core.advice import AHEAD
from drivewm.core.driving import Agent, Control, Observation
from drivewm.core.geometry import Array
from drivewm.core.road import AMBER, RED
from drivewm.core.route import SPACING
from drivewm.planning.candidates import EARLY_S, NO_STOP
from drivewm.planning.config import PolicyDriving
from drivewm.planning.memory import Memory
from drivewm.planning.policy_inputs import Scene, policy_inputs
from drivewm.planning.policy_network import PolicyNetwork, chosen_speed
from drivewm.sim.bearings import Bearings
from drivewm.sim.controller import track
from drivewm.sim.goal import AHEAD as GOAL_AHEAD
from drivewm.sim.goal import Goal, open_road
from drivewm.world.model import TokenWorldModel
from drivewm.world.state import TokenState

MOVING = 1.5  # m/s


class Policy(Agent):
    def __init__(self, model: TokenWorldModel, network: PolicyNetwork, config: PolicyDriving) -> None:
        self.model, self.network, self.config = model, network, config
        self._memory = Memory(model)
        self.rig = self._memory.rig
        self._moved_at = 0.0
        self._intent: tuple[Array, float] | None = None  # a path in the world, and a speed

    def act(self, observation: Observation) -> Control:
        follower = self.keep_bearings(observation).follower
        if observation.frame is not None:
            speed, offsets = self._decide(observation, self._memory.observe(observation))
            self._intent = follower.path(np.interp(np.arange(AHEAD[-1] + 5) * SPACING, AHEAD, offsets)), speed
        if self._intent is None:
            return Control(brake=1.0)
        path, speed = self._intent
        return track(observation, path, min(speed, follower.speeds[follower.index + 2], self.config.top_speed))

    def keep_bearings(self, observation: Observation) -> Bearings:
        self._moved_at = observation.time if observation.speed > MOVING else self._moved_at
        return self._memory.keep_bearings(observation)

    def propose(self, observation: Observation, state: TokenState, goal: Goal) -> Array:
        """Its choice, as a manoeuvre for the planner."""
        speed, offsets = self._decide(observation, state)
        offset = offsets[3] - np.interp(AHEAD[3], GOAL_AHEAD, goal.swerve)
        return np.array([[offset, (speed - observation.speed) / EARLY_S, 0, NO_STOP]])

    @torch.inference_mode()
    def _decide(self, observation: Observation, state: TokenState) -> tuple[float, Array]:
        signal, bearings = state.signal, self._memory.bearings
        assert bearings and signal is not None
        scene = Scene(state.tracks[0], torch.cat([state.maps[0, :1], state.drawn[0, 1:2]]).cpu().numpy(), signal)
        follower, facts = bearings.follower, bearings.facts(observation)
        road = open_road(follower, observation.world_from_ego)
        inputs = default_collate([policy_inputs(scene, self.model.perception.grid, road, follower.route, facts)])
        logits, offsets = self.network.decide(type(inputs)(*(part.to(state.maps.device) for part in inputs)))
        stuck = observation.time > self._moved_at + self.config.patience_s and signal[:-1].argmax() not in (
            RED,
            AMBER,
        )
        quantile = self.config.impatient_quantile if stuck else self.config.quantile
        return float(chosen_speed(logits, quantile)), offsets[0].cpu().numpy()
