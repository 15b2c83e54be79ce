"""The planner: imagine the next seconds, score the candidates against that, follow the best."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from drivewm.core.driving import Agent, Control, Observation
from drivewm.core.forecast import Forecast, WorldModel
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, flatten
from drivewm.planning.candidates import Candidates, propose
from drivewm.planning.config import PlannerConfig
from drivewm.planning.costs import collision_risk, total_cost
from drivewm.sim.controller import RouteFollower, track


@dataclass(frozen=True)
class Plan:
    candidates: Candidates
    forecast: Forecast
    costs: Array  # (paths, speeds)
    path: int
    speed: int


class Planner(Agent):
    def __init__(self, model: WorldModel[Any], config: PlannerConfig) -> None:
        self.model, self.config = model, config
        self.rig = model.rig.model_copy(update={"rate_hz": 1 / model.step_s})
        self.plan: Plan | None = None
        self._state: Any = None
        self._follower: RouteFollower | None = None

    def act(self, observation: Observation) -> Control:
        follower = self._follower = self._follower or RouteFollower(observation.route, self.config.top_speed)
        follower.update(observation)
        if observation.frame is not None:
            self.plan = self._replan(observation, observation.frame, follower)
        if self.plan is None:
            return Control(brake=1.0)
        candidates = self.plan.candidates
        speed = min(candidates.speeds[self.plan.speed], follower.speeds[follower.index + 2])
        return track(observation, candidates.paths[self.plan.path, :30], speed)

    def _replan(self, observation: Observation, frame: Frame, follower: RouteFollower) -> Plan:
        step_s = self.model.step_s
        self._state = self.model.observe(frame, self._state)
        candidates = propose(observation, follower, self.config, step_s)
        # One forecast serves all candidates. It supposes that the last choice is kept.
        kept = (self.plan.path, self.plan.speed) if self.plan else (0, 0)
        forecast = self.model.imagine(self._state, candidates.actions(*kept, step_s)[None])
        risk = collision_risk(candidates, forecast, np.linalg.inv(flatten(observation.world_from_ego)), step_s)
        costs = total_cost(candidates, risk, self.config, step_s)
        path, speed = np.unravel_index(costs.argmin(), costs.shape)
        return Plan(candidates, forecast, costs, int(path), int(speed))
