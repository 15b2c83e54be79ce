"""The planner: imagine the next seconds, search for the trajectory that fares best in them, and follow it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from drivewm.core.driving import Agent, Control, Observation
from drivewm.core.forecast import Forecast, WorldModel
from drivewm.core.geometry import Array, flatten, transform_points
from drivewm.planning.candidates import NO_STOP, OFFSET, STOP, Candidates, proposals, roll_out, sideways
from drivewm.planning.config import PlannerConfig
from drivewm.planning.costs import Cost, Outlook, total_cost
from drivewm.planning.memory import Memory
from drivewm.planning.navigator import Navigator
from drivewm.planning.search import best_few, cross_entropy_search
from drivewm.sim.controller import SPEED_RESPONSE_S, track
from drivewm.sim.goal import AHEAD, Goal

FEW = 4


class Proposer(Protocol):
    def keep_bearings(self, observation: Observation) -> object:
        """Called on every tick."""

    def propose(self, observation: Observation, state: Any, goal: Goal) -> Array:
        """(N, 4) manoeuvres, given the world model's state."""


@dataclass(frozen=True)
class Plan:
    observation: Observation
    outlook: Outlook
    candidates: Candidates
    costs: Array
    chosen: int
    path: Array  # (N, 2) in the world

    def speed_at(self, time: float) -> float:
        times, speeds = self.candidates.times, self.candidates.speeds[self.chosen]
        return float(np.interp(time - self.observation.time, times, speeds, right=0.0))


class Planner(Agent):
    def __init__(
        self,
        model: WorldModel[Any],
        config: PlannerConfig | None = None,
        extra_costs: Sequence[Cost] = (),
        proposer: Proposer | None = None,
    ) -> None:
        self.model, self.config, self.proposer = model, config or PlannerConfig(), proposer
        self.costs = [*dict(self.config.costs).values(), *extra_costs]
        self._memory = Memory(model)
        self.rig = self._memory.rig.model_copy(update={"lidar": self.config.lidar or model.rig.lidar})
        self.plan: Plan | None = None
        self._navigator: Navigator | None = None
        self._rng = np.random.default_rng(0)

    def act(self, observation: Observation) -> Control:
        navigator = self._navigator = self._navigator or Navigator(observation, self.config)
        navigator.update(observation)
        self._memory.keep_bearings(observation)
        if self.proposer:
            self.proposer.keep_bearings(observation)
        if observation.frame is not None:
            self.plan = self._replan(observation, self._memory.observe(observation), navigator)
        if self.plan is None:
            return Control(brake=1.0)
        return track(observation, self.plan.path, self.plan.speed_at(observation.time + SPEED_RESPONSE_S))

    def imagine(self, observation: Observation, state: Any, actions: Array, react: bool) -> Forecast:
        return self.model.imagine(state, actions, react)

    def _replan(self, observation: Observation, state: Any, navigator: Navigator) -> Plan:
        config, step_s, speed = self.config, self.model.step_s, observation.speed
        # One forecast serves all candidates. Nobody reacts in it, or a bold plan would look safe.
        steady = np.tile((speed, 0.0), (1, max(int(config.horizon_s / step_s), 1), 1))
        kept = self.plan.candidates[[self.plan.chosen]].actions(step_s) if self.plan else steady
        forecast = self.imagine(observation, state, kept, react=False)
        goal = navigator.goal(observation, forecast, step_s)
        outlook = Outlook(goal, forecast, step_s)

        offers = [proposals(goal, config.candidates, self._rng), self._last_manoeuvre(goal.start)]
        if self.proposer:
            offers.append(self.proposer.propose(observation, state, goal))
        candidates, costs = cross_entropy_search(
            np.concatenate(offers),
            lambda manoeuvres: roll_out(manoeuvres, goal, speed, config.horizon_s),
            lambda some: total_cost(self.costs, some, outlook),
            config,
            self._rng,
        )
        chosen = int(costs.argmin())
        if rollouts := FEW if config.rollouts is None else config.rollouts:
            few = best_few(candidates, costs, rollouts)
            reactions = self.imagine(observation, state, candidates[few].actions(step_s), react=True)
            own_costs = total_cost(self.costs, candidates[few], Outlook(goal, reactions, step_s))
            chosen = int(few[(costs[few] + config.trust * (own_costs - costs[few])).argmin()])
        if not (np.isfinite(costs).all() and forecast.finite):
            chosen = 0  # the full brake

        along = AHEAD[:30]
        path = goal.place(along, sideways(goal, speed, candidates.manoeuvres[chosen, OFFSET], along))
        path = transform_points(flatten(observation.world_from_ego), path)
        return Plan(observation, outlook, candidates, costs, chosen, path)

    def _last_manoeuvre(self, start: float) -> Array:
        if self.plan is None:
            return np.zeros((0, 4))
        manoeuvre = self.plan.candidates.manoeuvres[[self.plan.chosen]]
        manoeuvre[manoeuvre[:, STOP] < NO_STOP, STOP] -= start - self.plan.outlook.goal.start
        return manoeuvre
