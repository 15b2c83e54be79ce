"""Our agent under an evaluator's calls, and others' agents under ours."""

import json
import math
import queue
from pathlib import Path

import carla
import numpy as np
import pytest

import carla_bridge
import drivewm
from carla_bridge.actors import transform
from carla_bridge.axes import compass_of, upright
from carla_bridge.geodesy import Origin
from carla_bridge.leaderboard.hosting import agent_class
from carla_bridge.leaderboard.pilot import Navigation
from carla_bridge.leaderboard.stand_ins import RoadOption
from drivewm.core.route import Route
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town

OURS = Path(carla_bridge.__file__).parent / "leaderboard" / "drivewm_agent.py"
# What the evaluator sets, from its agent_wrapper.py.
FIXED = {
    "sensor.lidar.ray_cast": {"range": 85, "rotation_frequency": 10, "channels": 64, "points_per_second": 600000},
    "sensor.other.gnss": {"noise_lat_stddev": 5e-6, "noise_lon_stddev": 5e-6},
}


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


def reading_of(data):
    if isinstance(data, carla.Image):
        return np.frombuffer(data.raw_data, np.uint8).reshape(data.height, data.width, 4).copy()
    if isinstance(data, carla.LidarMeasurement):
        return np.frombuffer(data.raw_data, np.float32).reshape(-1, 4).copy()
    if isinstance(data, carla.GnssMeasurement):
        return np.array([data.latitude, data.longitude, data.altitude])
    return np.array([0] * 6 + [math.nan if data.frame % 37 == 0 else data.compass])


def evaluate(port):
    """As Bench2Drive would, with the server's own sensors. The agent gets nothing else."""
    (scenario,) = drivewm.load_routes("dev", limit=1)
    town = load_town(scenario.town)
    route = plan_route(town, scenario.waypoints[:2], "route").route
    client = carla.Client("127.0.0.1", port)
    client.set_timeout(60)
    world = client.generate_opendrive_world(town.opendrive)
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
    world.freeze_all_traffic_lights(True)
    world.tick()
    for light in world.get_actors().filter("*light*"):
        light.set_state(carla.TrafficLightState.Green)
    plan = [
        (transform(*upright(*point, 0, yaw)), RoadOption(c))
        for point, yaw, c in zip(route.points, route.yaw, route.commands)
    ]
    fixes = [
        (dict(zip(("lat", "lon"), Origin(0, 0).mercator_fix(*p[:2]))), o) for p, (_, o) in zip(route.points, plan)
    ]

    agent = agent_class(OURS)("127.0.0.1", port, 0)
    agent.set_global_plan(fixes, plan)
    agent.setup("tiny+route_0")
    library, queues, sensors = world.get_blueprint_library(), {}, []
    ego = world.spawn_actor(library.find("vehicle.lincoln.mkz_2020"), plan[0][0])
    for spec in (spec for spec in agent.sensors() if spec["type"] != "sensor.speedometer"):
        assert math.hypot(spec["x"], spec["y"], spec["z"]) < 3
        blueprint = library.find(spec["type"])
        camera = {"image_size_x": spec.get("width"), "image_size_y": spec.get("height"), "fov": spec.get("fov")}
        for key, value in FIXED.get(spec["type"], camera if "fov" in spec else {}).items():
            blueprint.set_attribute(key, str(value))
        mount = transform([spec[key] for key in "xyz"], [spec[key] for key in ("pitch", "yaw", "roll")])
        sensors.append(world.spawn_actor(blueprint, mount, ego))
        sensors[-1].listen(queues.setdefault(spec["id"], queue.Queue()).put)
    for tick in range(900):
        frame = world.tick()
        data = {name: (frame, reading_of(each.get(timeout=30))) for name, each in queues.items()}
        ego.apply_control(
            agent.run_step(data | {"speed": (frame, {"speed": ego.get_velocity().length()})}, tick / 20)
        )
        distances = [ego.get_location().distance(where.location) for where, _ in plan]
        assert min(distances) < 2
        if distances[-1] < 3:
            break
    assert distances[-1] < 3 and not agent.pilot.guard.faults
    agent.destroy()
    for sensor in sensors:
        sensor.stop()
    client.reload_world()


def test_our_agent_completes_a_route_from_the_evaluators_inputs(as_client):
    as_client(evaluate)


@pytest.mark.parametrize(("sim", "track"), [("embedded", "MAP"), ("carla", "SENSORS")])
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
    assert agent.pilot.guard.faults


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
