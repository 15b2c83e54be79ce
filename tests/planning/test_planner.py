"""The planner's logic, on world models whose forecasts are known."""

from dataclasses import replace

import numpy as np
import pytest

from drivewm import Cost, Lidar, Rig, load_model, load_routes
from drivewm.api.agents import choose_agent
from drivewm.core.action import integrate
from drivewm.core.forecast import Forecast
from drivewm.core.geometry import transform_points
from drivewm.core.hazards import HiddenPedestrian, Obstacle
from drivewm.core.scenario import Traffic
from drivewm.evaluation.ablations import ABLATIONS, Frozen
from drivewm.lidar.config import VoxelConfig
from drivewm.lidar.occupancy import occupancy
from drivewm.planning.config import PlannerConfig
from drivewm.planning.planner import Planner
from drivewm.sim.episode import run_episode
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import EmbeddedSimulator


class StillWorld:
    """Expects everything to stay where it is."""

    rig, step_s, grid = Rig(lidar=Lidar()), 0.5, VoxelConfig().bev_grid(2)

    def observe(self, frame, state):
        assert frame.boxes is None
        return np.stack(np.meshgrid(*self.grid.cell_centres()), axis=-1)[occupancy(frame.points, self.grid)]

    def imagine(self, state, actions, react=True):
        poses = integrate(actions, self.step_s)
        grids = np.zeros((*actions.shape[:2], self.grid.rows, self.grid.columns))
        for future, step in np.ndindex(poses.shape[:2]):
            row, column, inside = self.grid.locate(transform_points(np.linalg.inv(poses[future, step]), state))
            grids[future, step, row[inside], column[inside]] = 1
        return Forecast(self.grid, poses, grids)


class EmptyWorld(StillWorld):
    def imagine(self, state, actions, react=True):
        return super().imagine(state[:0], actions)


def drive(make_agent, scenario, watch=None, blocked_s=8):
    rules = replace(RULES["bench2drive"], blocked_s=blocked_s)
    record = run_episode(EmbeddedSimulator(), make_agent, scenario, load_town(scenario.town), rules, watch).record
    assert "error" not in record.meta, record.meta["error"]
    return record


@pytest.mark.parametrize(("model", "crashes"), [(StillWorld(), False), (EmptyWorld(), True)])
def test_the_forecast_decides_whether_it_gets_past_an_obstacle(model, crashes, street):
    def watch(agent, tick, control):
        assert tick.observation.truth is None
        assert len(agent.plan.candidates) >= 128 and agent.plan.candidates.times[-1] == 3

    record = drive(lambda: Planner(model), street(Obstacle(at=45)), watch)
    assert bool(record.infractions["collisions_vehicle"]) == crashes
    assert (record.scores.score_route == 100) != crashes


class Slow(Cost):
    limit: float = 3.0

    def __call__(self, candidates, outlook):
        return (candidates.speeds - self.limit).clip(0).mean(1)


def test_a_users_cost_changes_the_driving(street):
    def top_speed(costs):
        speeds = []
        drive(
            lambda: Planner(EmptyWorld(), None, costs),
            street(),
            lambda _, tick, c: speeds.append(tick.observation.speed),
        )
        return max(speeds)

    assert top_speed([Slow(weight=5)]) < 4 < 7 < top_speed([])


def test_a_forecast_that_is_not_finite_stops_the_car(street):
    class Broken(EmptyWorld):
        def imagine(self, state, actions, react=True):
            forecast = super().imagine(state, actions)
            return replace(forecast, frames=forecast.frames * np.nan)

    assert drive(lambda: Planner(Broken()), street()).scores.score_route < 1


def test_only_the_best_few_get_rollouts_of_their_own(street):
    asked = []

    class Counting(EmptyWorld):
        def imagine(self, state, actions, react=True):
            asked.append((len(actions), react))
            return super().imagine(state, actions)

    first = EmbeddedSimulator().reset(street(), Counting.rig).observation
    for rollouts in (0, 3, 10**6):
        Planner(Counting(), PlannerConfig(rollouts=rollouts)).act(first)
    assert asked == [(1, False), (1, False), (3, True), (1, False), (256, True)]


def test_the_shipped_forecast_avoids_what_the_frozen_present_hits(street):
    model, hazard = load_model(device="cpu"), HiddenPedestrian(at=50, speed=2, lead=0)
    assert drive(lambda: Planner(model), street(hazard), blocked_s=50).succeeded
    assert any(
        "collision" in kind
        for _, kind in drive(lambda: Frozen(model), street(hazard), blocked_s=2).meta["timeline"]
    )


@pytest.mark.parametrize("name", [*ABLATIONS, "policy"])
def test_the_shipped_baselines_get_going(name, street):
    agent, simulator = choose_agent(name, None, PlannerConfig(), "cpu").make(), EmbeddedSimulator()
    tick = simulator.reset(street(), agent.rig, agent.privileged)
    for _ in range(40):
        tick = simulator.step(agent.act(tick.observation))
    assert agent.privileged == (name == "planner-true-future")
    assert tick.observation.speed > 2 or name == "planner-strangers-sensors"


def test_it_stops_at_a_red_light_with_a_horizon_longer_than_the_models():
    scenario, model = load_routes("dev")[6], load_model(device="cpu")
    empty = {"traffic": Traffic(vehicles=0, pedestrians=0), "hazards": (), "waypoints": scenario.waypoints[:2]}
    record = drive(
        lambda: Planner(model, PlannerConfig(horizon_s=3.5)), scenario.model_copy(update=empty), None, 60
    )
    assert record.scores.score_composed == 100


def test_it_drives_with_another_lidar_than_the_models():
    lidar = Lidar(channels=48, bunching=0.5)
    assert Planner(StillWorld(), PlannerConfig(lidar=lidar)).rig.lidar == lidar != Planner(StillWorld()).rig.lidar
