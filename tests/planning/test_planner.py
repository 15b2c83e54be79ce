"""The planner's logic, on world models whose forecasts are known."""

import numpy as np
import pytest

from drivewm import Lidar, Rig, load_routes
from drivewm.core.action import integrate
from drivewm.core.forecast import Forecast
from drivewm.core.geometry import transform_points
from drivewm.core.hazards import Obstacle
from drivewm.core.scenario import Traffic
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

    def imagine(self, state, actions):
        poses = integrate(actions, self.step_s)
        grids = np.zeros((*actions.shape[:2], self.grid.rows, self.grid.columns))
        for step, now_from_ego in enumerate(poses[0]):
            row, column, inside = self.grid.locate(transform_points(np.linalg.inv(now_from_ego), state))
            grids[0, step, row[inside], column[inside]] = 1
        return Forecast(self.grid, grids, poses)


class EmptyWorld(StillWorld):
    def imagine(self, state, actions):
        return super().imagine(state[:0], actions)


@pytest.mark.parametrize(("model", "crashes"), [(StillWorld(), False), (EmptyWorld(), True)])
def test_the_forecast_decides_whether_it_gets_past_an_obstacle(model, crashes):
    (scenario,) = load_routes("dev", limit=1)
    changes = {
        "hazards": (Obstacle(at=45),),
        "traffic": Traffic(vehicles=0, pedestrians=0),
        "waypoints": scenario.waypoints[:2],
    }
    scenario = scenario.model_copy(update=changes)

    def watch(agent, tick, control):
        assert tick.observation.truth is None

    town = load_town(scenario.town)
    record = run_episode(
        EmbeddedSimulator(), lambda: Planner(model, PlannerConfig()), scenario, town, RULES["bench2drive"], watch
    ).record
    assert "error" not in record.meta
    assert bool(record.infractions["collisions_vehicle"]) == crashes
    assert (record.scores.score_route == 100) != crashes
