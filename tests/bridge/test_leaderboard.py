"""Our agent under an evaluator's calls, and others' agents under ours."""

import json
import math
from pathlib import Path

import carla
import numpy as np
import pytest

import carla_bridge
import drivewm
from carla_bridge.axes import compass_of
from carla_bridge.geodesy import Origin
from carla_bridge.leaderboard.hosting import agent_class
from carla_bridge.leaderboard.pilot import Navigation
from carla_bridge.leaderboard.stand_ins import RoadOption
from drivewm.core.route import Route

OURS = Path(carla_bridge.__file__).parent / "leaderboard" / "drivewm_agent.py"


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("y", [0.0, 2.0, -150.0])
def test_it_finds_the_sign_of_latitude_even_near_the_equator(flipped, y):
    yaw = np.concatenate([np.zeros(30), np.linspace(0, 1.5, 20), np.full(50, 1.5)])
    line = 1j * y + np.cumsum(np.exp(1j * yaw))
    route, origin = Route(np.stack([line.real, line.imag, 0 * yaw], 1), yaw + 8, np.full(100, 4)), Origin(0, 0)
    navigation, rng, errors = Navigation(origin, route), np.random.default_rng(0), []
    for tick, (point, heading) in enumerate(zip(*route.pose_at(np.arange(0, 95, 0.25)))):
        fix = (origin.transverse_fix if flipped else origin.mercator_fix)(*point) + rng.normal(0, 5e-6, 2)
        compass = math.nan if tick % 25 == 0 else compass_of(heading)
        errors.append(math.dist(navigation.update(tick / 20, fix, compass, 5.0)[:2, 3], point))
    assert max(errors[10:]) < 0.6


@pytest.mark.parametrize(("sim", "track"), [("embedded", "MAP"), ("carla", "SENSORS")])
@pytest.mark.slow
def test_our_agent_hosted_in_either_simulator(sim, track, port, short_routes, tmp_path, monkeypatch):
    monkeypatch.setenv("CHALLENGE_TRACK_CODENAME", track)
    result = drivewm.drive(
        f"leaderboard:{OURS}", short_routes, out=tmp_path, sim=sim, port=port, limit=1, video=False
    )
    assert result["driving_score"] == 100, Path(result["results"]).read_text()


def test_leaderboard_1_sets_up_before_it_gives_the_plan():
    agent = agent_class(OURS)("")
    assert [spec["type"] for spec in agent.sensors()].count("sensor.lidar.ray_cast") == 1
    ends = [(carla.Transform(carla.Location(x)), RoadOption.LANEFOLLOW) for x in (0, 40)]
    agent.set_global_plan([({"lat": 0, "lon": lon}, RoadOption.LANEFOLLOW) for lon in (0, 0.00036)], ends)
    assert all(agent.run_step({}, tick / 20).brake == 1 for tick in range(15))
    assert agent.faults == ["the LiDAR scan is missing"] or agent.faults == ["the pose or the speed is not finite"]
    agent.destroy()


def test_a_model_that_is_not_there_fails_the_setup():
    with pytest.raises(RuntimeError, match=r"drivewm cannot start: .*nowhere"):
        agent_class(OURS)("nowhere")


STRANGER = """
import math, pathlib, carla
from leaderboard.autoagents.autonomous_agent import AutonomousAgent

def get_entry_point():
    return "Stranger"

class Stranger(AutonomousAgent):
    def setup(self, path):
        self.log, self.goals = pathlib.Path(path), [where.location for where, _ in self._global_plan_world_coord]

    def sensors(self):
        at = dict(x=0, y=0, z=2, roll=0, pitch=0, yaw=0)
        return [
            dict(at, type="sensor.camera.rgb", id="Front view", width=40, height=30, fov=100),
            dict(at, type="SENSOR", id="extra"),
            dict(type="sensor.speedometer", id="speed"),
        ]

    def run_step(self, data, time):
        assert data["Front view"][1].shape == (30, 40, 4)
        assert (data["extra"][1][:, 1] > -0.01).all() or (data["extra"][1][:, 1] < 0.01).all(), "half a sweep"
        return carla.VehicleControl(throttle=float(data["speed"][1]["speed"] < 8), steer=0.05 * (time > 1))

    def destroy(self):
        self.log.write_text(str(len(self.goals)))
"""


def test_a_strangers_agent(short_routes, tmp_path):
    (tmp_path / "good.py").write_text(STRANGER.replace("SENSOR", "sensor.lidar.ray_cast"))
    name = f"leaderboard:{tmp_path / 'good.py'}+{tmp_path / 'log'}"
    result = drivewm.drive(name, short_routes, out=tmp_path / "out", limit=1, video=False)
    (record,) = json.loads(Path(result["results"]).read_text())["_checkpoint"]["records"]
    assert "error" not in record["meta"] and 5 < record["scores"]["score_route"] < 100
    assert 2 < int((tmp_path / "log").read_text()) < 9, "the plan is sparse"

    (tmp_path / "radar.py").write_text(STRANGER.replace("SENSOR", "sensor.other.radar"))
    with pytest.raises(drivewm.InputError, match=r"radar\.py: sensors\(\): sensor\.other\.radar is not supported"):
        drivewm.drive(f"leaderboard:{tmp_path / 'radar.py'}", short_routes, out=tmp_path / "radar", limit=1)
