"""Calls an agent as Bench2Drive's evaluator does, with only carla and numpy: evaluator.py SCRIPT JOB.json"""

import enum
import importlib
import json
import math
import os
import queue
import signal
import sys
import types
from pathlib import Path

import carla
import numpy as np

# What the evaluator sets, from its agent_wrapper.py.
FIXED = {
    "sensor.lidar.ray_cast": {"range": 85, "rotation_frequency": 10, "channels": 64, "points_per_second": 600000},
    "sensor.other.gnss": {"noise_lat_stddev": 5e-6, "noise_lon_stddev": 5e-6},
}


def transform(location, rotation):
    return carla.Transform(carla.Location(*location), carla.Rotation(*rotation))


def load_agent(job):
    base = sys.modules["leaderboard.autoagents.autonomous_agent"] = types.ModuleType("autonomous_agent")
    base.AutonomousAgent, base.Track = object, enum.Enum("Track", "SENSORS MAP")
    sys.path.insert(0, str(Path(job["agent"]).parent))
    module = importlib.import_module(Path(job["agent"]).stem)
    agent, sparse = getattr(module, module.get_entry_point())(), job["sparse"]
    options = [types.SimpleNamespace(value=waypoint["command"]) for waypoint in sparse]
    agent._global_plan = [(waypoint["fix"], option) for waypoint, option in zip(sparse, options)]
    agent._global_plan_world_coord = [(transform(*each["pose"]), option) for each, option in zip(sparse, options)]
    agent.setup("tiny+route_0")
    assert not {"drivewm", "carla_bridge", "torch"} & set(sys.modules)
    return agent


def reading_of(data):
    if isinstance(data, carla.Image):
        return np.frombuffer(data.raw_data, np.uint8).reshape(data.height, data.width, 4).copy()
    if isinstance(data, carla.LidarMeasurement):
        return np.frombuffer(data.raw_data, np.float32).reshape(-1, 4).copy()
    if isinstance(data, carla.GnssMeasurement):
        return np.array([data.latitude, data.longitude, data.altitude])
    return np.array([0] * 6 + [math.nan if data.frame % 37 == 0 else data.compass])


def open_world(job):
    client = carla.Client("127.0.0.1", job["port"])
    client.set_timeout(120)
    world = client.generate_opendrive_world(job["opendrive"])
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
    world.freeze_all_traffic_lights(True)
    world.tick()
    for light in world.get_actors().filter("*light*"):
        light.set_state(carla.TrafficLightState.Green)
    return client, world


def mount_sensors(world, ego, specs):
    sensors, queues = [], {}
    for spec in (spec for spec in specs if spec["type"] != "sensor.speedometer"):
        assert math.hypot(spec["x"], spec["y"], spec["z"]) < 3
        blueprint = world.get_blueprint_library().find(spec["type"])
        camera = {"image_size_x": spec.get("width"), "image_size_y": spec.get("height"), "fov": spec.get("fov")}
        for key, value in FIXED.get(spec["type"], camera if "fov" in spec else {}).items():
            blueprint.set_attribute(key, str(value))
        mount = transform([spec[key] for key in "xyz"], [spec[key] for key in ("pitch", "yaw", "roll")])
        sensors.append(world.spawn_actor(blueprint, mount, ego))
        sensors[-1].listen(queues.setdefault(spec["id"], queue.Queue()).put)
    return sensors, queues


def drive(job):
    """Drive the route on the server's own sensors. Then kill the planner, and go on until the car stands."""
    agent, (_, world) = load_agent(job), open_world(job)
    route = [transform(*pose) for pose in job["route"]]
    ego = world.spawn_actor(world.get_blueprint_library().find("vehicle.lincoln.mkz_2020"), route[0])
    _sensors, queues = mount_sensors(world, ego, agent.sensors())

    def step(tick):
        frame = world.tick()
        data = {name: (frame, reading_of(each.get(timeout=60))) for name, each in queues.items()}
        data["speed"] = (frame, {"speed": np.float64(ego.get_velocity().length())})
        ego.apply_control(agent.run_step(data, tick / 20))
        return [ego.get_location().distance(where.location) for where in route]

    for tick in range(900):
        distances = step(tick)
        assert min(distances) < 2
        if distances[-1] < 3:
            break
    arrival = {"distance": distances[-1], "faults": list(agent.faults), "speed": ego.get_velocity().length()}
    agent.planner.process.kill()
    for later in range(60):
        step(tick + later)
    agent.destroy()
    return {"client": carla.__file__, "arrival": arrival, "last_speed": ego.get_velocity().length()}


def interpreter(job):
    return load_agent(job).planner.process.args[0]


def die(job):
    print(load_agent(job).planner.process.pid, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](json.loads(Path(sys.argv[2]).read_text()))), flush=True)
    os._exit(0)  # the client's threads can crash an orderly exit
