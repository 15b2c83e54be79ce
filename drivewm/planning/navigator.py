"""The route level: it turns the route, the signals and the obstacles into a goal."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from drivewm.core.driving import EGO_CENTRE, Observation
from drivewm.core.forecast import Forecast
from drivewm.planning.config import PlannerConfig
from drivewm.planning.passing import Passing
from drivewm.planning.road_fit import RoadFit
from drivewm.planning.signals import Signals
from drivewm.sim.controller import RouteFollower
from drivewm.sim.goal import Goal, open_road
from drivewm.sim.maps.gates import find_gates


class Navigator:
    def __init__(self, observation: Observation, config: PlannerConfig) -> None:
        route = observation.route
        slow = maximum_filter1d(route.in_junction, 7)
        limits = np.where(slow, route.speed_limit.clip(max=config.junction_speed), route.speed_limit)
        self._fit, self._top_speed = RoadFit(replace(route, speed_limit=limits)), config.top_speed
        self.follower = RouteFollower(self._fit.route, config.top_speed)
        self._signals, self._passing = Signals(find_gates(route, observation.opendrive)), Passing(route)

    def update(self, observation: Observation) -> None:
        """Call on every tick."""
        self.follower.update(observation)
        self._signals.note_speed(self.follower.progress - EGO_CENTRE, observation.speed)

    def goal(self, observation: Observation, forecast: Forecast, step_s: float) -> Goal:
        if self._fit.look(observation.world_from_ego, self.follower.index, forecast):
            self.follower = RouteFollower(self._fit.route, self._top_speed, self.follower.progress)
            self.follower.update(observation)
        goal = open_road(self.follower, observation.world_from_ego)
        goal = replace(goal, stop=self._signals.room(goal.start, observation, forecast))
        return self._passing.applied(goal, observation, forecast, step_s)
