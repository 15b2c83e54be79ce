"""`--sim carla`, through the real client, against `drivewm serve`."""

import ast
import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import carla
import numpy as np
import pytest

import drivewm
from carla_bridge import managed
from carla_bridge.config import CarlaConfig
from carla_bridge.simulator import CarlaSimulator
from drivewm import Lidar, Rig
from drivewm.core.boxes import points_in_boxes
from drivewm.core.errors import SimulatorLost
from drivewm.sim.blind import Blind
from drivewm.sim.simulator import EmbeddedSimulator


def records(result):
    return json.loads(Path(result["results"]).read_text())["_checkpoint"]["records"]


@pytest.mark.parametrize("agent", ["expert", "planner", "blind"])
@pytest.mark.slow
def test_scores_match_the_embedded_ones(agent, port, short_routes, tmp_path):
    direct = drivewm.drive(agent, short_routes, out=tmp_path / "direct", video=False)
    bridged = drivewm.drive(agent, short_routes, out=tmp_path / "bridged", video=False, sim="carla", port=port)
    assert not bridged["crashed"], records(bridged)
    assert bridged["driving_score"] == pytest.approx(direct["driving_score"], abs=5)
    assert (bridged["driving_score"] > 90) == (agent != "blind")
    assert (bridged["simulator"], bridged["server"]) == ("drivewm-serve", "drivewm serve 0.9.16")
    assert not bridged["comparable_with_published"] and "not Unreal" in bridged["not_comparable_because"][0]


def test_collected_logs_repeat_and_their_labels_fit(port, short_routes, tmp_path):
    options = {
        "sim": "carla",
        "port": port,
        "routes": short_routes,
        "limit": 1,
        "overrides": ["collect.longest_s=8"],
    }
    for name in "ab":
        drivewm.collect(tmp_path / name, **options)
    first, second = (drivewm.open_data(tmp_path / name).logs[0] for name in "ab")
    assert first.header.episode["simulator"] == "drivewm-serve"
    assert np.array_equal(first.controls, second.controls) and np.array_equal(first.points(60), second.points(60))
    truck = first.boxes(60)[first.boxes(60)["label"] == b"truck"][:1]
    truck["size"] += 0.1
    assert points_in_boxes(first.points(60), truck)[0] > 20


def test_maps_come_from_the_server_and_unstaged_scenarios_are_marked(port, tmp_path):
    from drivewm.sim.maps.routing import random_waypoints
    from drivewm.sim.maps.town import load_town

    points = random_waypoints(load_town("gen-1"), 60, np.random.default_rng(0))
    places = [f'x="{point.x}" y="{-point.y}" z="0"' for point in points]
    positions = "".join(f"<position {place}/>" for place in places)
    scenarios = f'<scenarios><scenario type="ControlLoss"><trigger_point {places[0]}/></scenario></scenarios>'
    (tmp_path / "routes.xml").write_text(
        f'<routes><route id="0" town="sample"><waypoints>{positions}</waypoints>{scenarios}</route></routes>'
    )
    result = drivewm.drive(
        "expert", tmp_path / "routes.xml", out=tmp_path / "out", sim="carla", port=port, video=False
    )
    assert result["route_completion"] == 100
    assert result["not_comparable_because"][-1] == "1 of the routes' scenarios were not staged"


def test_the_server_conforms(port):
    result = drivewm.doctor(port=port, conformance=True)
    assert result["ok"], result["problems"]
    assert {"left_is_left", "half_sweeps_join", "lights_obey", "leaves_no_trace"} < set(result["checks"])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_with_no_server_it_says_what_to_do(tmp_path):
    quick = {"port": free_port(), "overrides": ["carla.timeout_s=0.1"]}
    with pytest.raises(drivewm.InputError, match="no CARLA server answers; start one"):
        drivewm.drive("expert", limit=1, out=tmp_path, sim="carla", **quick)
    assert list(drivewm.doctor(**quick)["problems"]) == ["server"]


def start_drive(port, routes, out, *more, **output):
    output = output or {"stdout": subprocess.PIPE}
    command = [
        "drive",
        "--agent",
        "expert",
        "--sim",
        "carla",
        "--port",
        port,
        "--routes",
        routes,
        "--out",
        out,
        "--json",
    ]
    return subprocess.Popen(
        [sys.executable, "-m", "drivewm", *map(str, command), *more],
        **output,
        start_new_session=True,
    )


def wait_for(out, pattern, process):
    while not list(out.glob(pattern)):
        assert process.poll() is None
        time.sleep(0.01)


@pytest.mark.slow
def test_a_killed_server_loses_no_finished_route(serving, port, short_routes, tmp_path):
    with serving() as server, start_drive(server.port, short_routes, tmp_path, "carla.timeout_s=5") as drive:
        wait_for(tmp_path, "routes/0000.json", drive)
        server.kill()
        result = json.loads(drive.stdout.read())
    assert [record["status"] for record in records(result)][1:] == ["Failed - Simulation crashed"] * 2
    assert (result["routes"], result["driving_score"]) == (3, pytest.approx(100 / 3, abs=0.01))
    first = (tmp_path / "routes" / "0000.json").read_bytes()
    assert drivewm.drive("expert", short_routes, out=tmp_path, sim="carla", port=port)["driving_score"] == 100
    assert (tmp_path / "routes" / "0000.json").read_bytes() == first


@pytest.mark.slow
def test_a_server_from_carla_root_is_restarted_after_a_crash_and_ends_with_the_run(
    short_routes, tmp_path, monkeypatch
):
    launcher, port = tmp_path / "CarlaUE4.sh", free_port()
    launcher.write_text(
        f'#!/bin/sh\necho $$ >> "{tmp_path}/pids"\nexec "{sys.executable}" -m drivewm serve --port "${{3#*=}}"\n'
    )
    launcher.chmod(0o755)
    monkeypatch.setenv("CARLA_ROOT", str(tmp_path))
    with start_drive(port, short_routes, tmp_path / "out", "carla.timeout_s=8", "--limit", "2") as drive:
        wait_for(tmp_path, "out/routes/0000.json", drive)
        started = (tmp_path / "pids").read_text().split()
        subprocess.run(["kill", "-9", started[-1]], check=True)
        assert json.loads(drive.stdout.read())["driving_score"] == 100
    assert len((tmp_path / "pids").read_text().split()) == len(started) + 1
    with pytest.raises(ConnectionError):
        for _ in range(100):
            socket.create_connection(("127.0.0.1", port)).close()
            time.sleep(0.05)


def left_as_found(port):
    client = carla.Client("127.0.0.1", port)
    world = client.get_world()
    assert not world.get_settings().synchronous_mode
    world.wait_for_tick()
    assert {actor.type_id for actor in world.get_actors()} == {"spectator", "traffic.traffic_light"}
    assert not any(light.is_frozen() for light in world.get_actors().filter("traffic.*"))


WAITER = """
import pathlib, time, drivewm
class Waiter:
    rig = drivewm.Rig(lidar=drivewm.Lidar())
    def act(self, observation):
        pathlib.Path("driving").touch()
        time.sleep(60)
"""


@pytest.mark.parametrize(("number", "whole_group"), [(signal.SIGINT, True), (signal.SIGKILL, False)])
def test_an_interrupted_run_cleans_up(number, whole_group, serving, short_routes, tmp_path, monkeypatch):
    import os

    from drivewm.core.parallel import run_jobs

    monkeypatch.chdir(tmp_path)
    (tmp_path / "waiter.py").write_text(WAITER)
    with (
        serving() as server,
        start_drive(server.port, short_routes, "out", "--agent", "waiter:Waiter", stderr=subprocess.PIPE) as drive,
    ):
        wait_for(tmp_path, "driving", drive)
        (os.killpg if whole_group else os.kill)(drive.pid, number)
        drive.stderr.read()  # until the worker has ended too
        list(run_jobs(left_as_found, [server.port], 1, isolate=True))


def silent_sensor(port):
    simulator = CarlaSimulator(CarlaConfig(port=port, sensor_timeout_s=0.5), 1)
    tick = simulator.reset(drivewm.load_routes("dev", limit=1)[0], Rig(lidar=Lidar()))
    simulator.sensors.actors[-1].stop()
    with pytest.raises(SimulatorLost, match="the LiDAR sent nothing for frame"):
        simulator.step(Blind().act(tick.observation))
    simulator.close()


def test_a_silent_sensor_times_out_by_name(as_client):
    as_client(silent_sensor)


def test_the_traffic_managers_calls_fit_the_type_stubs(monkeypatch):
    """The real one opens a socket beyond loopback, so nothing here may reach it."""
    signatures = {}
    for stub in Path(carla.__file__).parent.glob("*.pyi"):
        for kind in (node for node in ast.parse(stub.read_text()).body if isinstance(node, ast.ClassDef)):
            for method in (node for node in kind.body if isinstance(node, ast.FunctionDef)):
                signatures[kind.name, method.name] = [
                    ast.unparse(each.annotation) for each in method.args.args[1:] if each.annotation
                ]
    client, commands, simulator = MagicMock(), MagicMock(), EmbeddedSimulator()
    monkeypatch.setattr(managed, "command", commands)
    client.apply_batch_sync.side_effect = lambda batch: [
        MagicMock(error="", actor_id=n) for n in range(len(batch))
    ]
    commands.FutureActor = 0
    simulator.reset(drivewm.load_routes("dev", limit=1)[0], Rig())
    traffic = managed.ManagedTraffic(client, 2003, 5, simulator.world, MagicMock())
    snapshot = MagicMock()
    snapshot.find().get_transform.return_value = carla.Transform(carla.Location(1, 2, 3))
    snapshot.find().get_velocity.return_value = carla.Vector3D(3, 4, 0)
    traffic.watch(snapshot)
    traffic.close()
    assert simulator.world.actors[["x", "y", "speed"]][traffic.numbers[0]].item() == (1, -2, 5)

    calls = [("Client", "get_trafficmanager", client.get_trafficmanager.call_args.args)]
    calls += [
        ("TrafficManager", name, given) for name, given, _ in client.get_trafficmanager.return_value.method_calls
    ]
    calls += [("SetAutopilot", "__init__", commands.SetAutopilot.call_args.args)]
    assert len(calls) == 5
    for kind, name, given in calls:
        assert all(
            type(value).__name__ in wanted for value, wanted in zip(given, signatures[kind, name], strict=True)
        )
