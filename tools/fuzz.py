"""Feed the parsers damaged copies of good input: python tools/fuzz.py [TARGET...] [--cases N] [--seed N]

Each must work, or be refused in one line. It prints each kind of fault once, and keeps its input.
"""

import argparse
import json
import random
import re
import resource
import shutil
import socket
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks.real_data import DATA

import drivewm
from drivewm.core.errors import InputError
from drivewm.core.scenario import Scenario
from drivewm.data.telemetry import Telemetry
from drivewm.evaluation.suites import load_routes
from drivewm.sim.expert import Expert
from drivewm.sim.maps.generator import generate_town
from drivewm.sim.maps.routing import random_waypoints
from drivewm.sim.maps.town import load_town
from drivewm.sim.simulator import EmbeddedSimulator

FIXTURES = Path(__file__).parents[1] / "tests" / "formats" / "v1"
MEMORY_CAP, SLOW_S = 8 << 30, 30.0
NUMBERS = (
    "0",
    "-1",
    "1e-12",
    "1e-300",
    "0.001",
    "99",
    "-99",
    "5000",
    "9e6",
    "-9e6",
    "1e30",
    "1e308",
    "1e999",
    "nan",
    "9" * 30,
)
WORDS = (*NUMBERS, "", " ", "x", "null", "true", "[]", "{}", '""', "\n", "\0", "é", "x" * 5000, "*a", "!!int x")
RANGES = """name: a
town: [gen-1]
length: [150, 250]
weather: &a [rain night, FoggyNoon]
traffic: {vehicles: [3, 12]}
hazards:
  - {kind: cut_in, vehicle: [car, truck], gap: [6, 12], at: 50}
  - {kind: merge, vehicles: [1, 3]}
"""
TELEMETRY = "time,speed,curvature\ns,km/h,1/m\n0,36,0.01\n0.5,,0.01\n1.0,37.5,-0.02\n"
SCAN_HEADERS = {
    "pcd": "FIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 40\nHEIGHT 1\nDATA ascii\n",
    "ply": "ply\nformat ascii 1.0\nelement vertex 40\n"
    + "".join(f"property float32 {name}\n" for name in "xyzI")
    + "end_header\n",
}
RIG = drivewm.Rig(lidar=drivewm.Lidar(channels=4, columns=60), cameras=(drivewm.Camera(width=16, height=8),))


def damaged(text: str, rng: random.Random) -> str:
    for _ in range(rng.choice((1, 1, 2, 4))):
        pattern, choices = rng.choices(
            [
                (r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", NUMBERS),
                (r'(?<=")[^"<>=]*(?=")|[\w.-]+', WORDS),
                (r"<[^<>]*/>|\{[^{}]*\},?|\[[^\[\]]*\]|.+\n", ("", r"\g<0>" * 2, r"\g<0>" * 40)),
                (r"(?s).", ("", "<", '"', ",", "\xff")),
            ],
            (6, 3, 3, 1),
        )[0]
        if found := list(re.finditer(pattern, text)):
            hit = rng.choice(found)
            text = text[: hit.start()] + hit.expand(rng.choice(choices)) + text[hit.end() :]
    return text


def _drive(scenario: Scenario, maps: Path | None = None) -> None:
    simulator, expert = EmbeddedSimulator(maps), Expert()
    tick = simulator.reset(scenario, RIG, privileged=True)
    for _ in range(30):
        tick = simulator.step(expert.act(tick.observation))
    assert np.isfinite(tick.observation.world_from_ego).all()


def _written(path: Path, text: str) -> Path:
    path.write_text(text, encoding="utf-8")
    return path


def opendrive(folder: Path, rng: random.Random) -> None:
    real = DATA / "maps" / "esmini_fabriksgatan_traffic_lights.xodr"
    good = real.read_text() if real.exists() and rng.random() < 0.8 else generate_town(1)
    town = load_town(_written(folder / "town.xodr", damaged(good, rng)).stem, folder)
    _drive(Scenario(name="0", town="town", waypoints=random_waypoints(town, 60, np.random.default_rng(0))), folder)


def routes(folder: Path, rng: random.Random) -> None:
    _drive(load_routes(_written(folder / "routes.xml", damaged((FIXTURES / "routes.xml").read_text(), rng)))[0])


def scenarios(folder: Path, rng: random.Random) -> None:
    text = damaged((FIXTURES / "scenarios.json").read_text(), rng)
    _drive(load_routes(_written(folder / "scenarios.json", text))[0])


def templates(folder: Path, rng: random.Random) -> None:
    drivewm.make_scenarios(
        _written(folder / "ranges.yaml", damaged(RANGES, rng)), count=1, out=folder / "made.json"
    )


def results(folder: Path, rng: random.Random) -> None:
    text = damaged((FIXTURES / "drive" / "results.json").read_text(), rng)
    drivewm.score(_written(folder / "results.json", text))


def kitti(folder: Path, rng: random.Random) -> None:
    source = DATA / f"kitti_{rng.choice(('tracking', 'object', 'odometry', 'raw'))}"
    shutil.copytree(source, folder / "kitti", copy_function=lambda old, new: Path(new).symlink_to(old))
    victim = rng.choice(sorted(folder.rglob("*.txt")))
    text = damaged(victim.read_text(), rng)
    victim.parent.chmod(0o700)
    victim.unlink()
    _written(victim, text)
    for log in drivewm.open_data(folder / "kitti").logs:
        assert np.isfinite(log.world_from_ego).all() and np.isfinite(log.times).all() and log.rig.model_dump_json()
        for index in range(len(log)):
            boxes, _, _ = log.boxes(index), log.caption(index), log.label_camera(index)
            assert boxes is None or np.isfinite(boxes["centre"]).all()


def telemetry(folder: Path, rng: random.Random) -> None:
    assert np.isfinite(Telemetry.read(_written(folder / "trip.csv", damaged(TELEMETRY, rng))).rows).all()


def scans(folder: Path, rng: random.Random) -> None:
    rows = np.random.default_rng(0).uniform((-9, -9, -1.8, 0), (9, 9, -1.7, 255), (40, 4)).round(2).astype("f4")
    text = "".join(" ".join(map(str, row)) + "\n" for row in rows)
    suffix = rng.choice([*SCAN_HEADERS, "bin"])
    if suffix == "bin":
        raw, start = rows.tobytes(), rng.randrange(rows.nbytes)
        (folder / "0.bin").write_bytes(
            raw[:start] + rng.randbytes(rng.choice((0, 4, 64, 640))) + raw[start + 64 :]
        )
    else:
        _written(
            folder / f"0.{suffix}", damaged(SCAN_HEADERS[suffix], rng) + rng.choice((text, damaged(text, rng)))
        )
    if rng.random() < 0.3:
        _written(folder / "scans.yaml", damaged("columns: 4\nunit: 1.0\nrate_hz: 10\nmount: {z: 1.8}\n", rng))
    json.dumps(drivewm.inspect(folder), allow_nan=False)


@cache
def _server() -> Any:
    from carla_bridge.server.main import Server

    return Server("127.0.0.1", 0, None, "gen-1")


def wire(folder: Path, rng: random.Random) -> None:
    """A client spawns a car with a sensor, listens to it and ticks. Afterwards the server must tick for others."""
    import msgpack

    from carla_bridge.server.blueprints import BLUEPRINTS
    from carla_bridge.server.session import SETTINGS, WEATHER

    def exchange(calls: Any, tail: bytes = b"") -> list[Any]:
        with socket.create_connection(("127.0.0.1", _server().port), SLOW_S) as connection:
            replies, answers = msgpack.Unpacker(), list[Any]()
            for name, *arguments in calls:
                connection.sendall(msgpack.packb([0, 1, name, [[False], *arguments]]))
                while (reply := next(replies, None)) is None:
                    if not (data := connection.recv(1 << 20)):
                        assert not isinstance(name, str), f"{name} got no answer"
                        return answers
                    replies.feed(data)
                answers.append(reply[3])
            connection.sendall(tail)
        return answers

    def hurt(calls: list[Any]) -> Any:
        try:
            return msgpack.unpackb(
                msgpack.packb(
                    json.loads(
                        _written(folder / f"{calls[0][0]}.json", damaged(json.dumps(calls), rng)).read_text()
                    )
                )
            )
        except (ValueError, OverflowError):
            return calls

    place, name = (
        [[-89.0, -209.5, 0.5], [0.0, 50.0, 0.0]],
        rng.choice([name for name in BLUEPRINTS if "sensor" in name]),
    )
    ((_, (car, *_)),) = exchange(
        [["load_new_episode", "gen-1", True, 0], ["spawn_actor", [0, "vehicle.audi.tt", []], place]]
    )[1]
    attributes = [
        [key, 0, str(40 if "image_size" in key else value)] for key, value in BLUEPRINTS[name].attributes.items()
    ]
    calls = [
        ["spawn_actor_with_parent", [0, name, attributes], [[0.0, 0.0, 2.0], [0.0, 0.0, 0.0]], car],
        ["set_episode_settings", [True, False, [True, 0.05], *SETTINGS[3:]]],
        ["set_weather_parameters", list(WEATHER.values())],
        [
            "apply_batch",
            [[[2, [car, [0.5, 0.1, 0.0, False, False, False, 1]]]], [[8, [car, [3.0, 1.0, 0.0]]]]],
            False,
        ],
        ["set_actor_transform", car, place],
    ]
    exchange([call for call in hurt(calls) if isinstance(call, list) and call], rng.randbytes(rng.randrange(12)))
    with socket.create_connection(_server()._session.streams.listener.getsockname()) as stream:
        stream.sendall((car + 1).to_bytes(4, "little"))
        ticks = exchange([["get_sensor_token", car + 1], *[["tick_cue"]] * 3])[1:]
        assert all(reply[0][0] == 1 for reply in ticks), ticks


TARGETS: dict[str, Callable[[Path, random.Random], None]] = {
    target.__name__: target
    for target in (opendrive, routes, scenarios, templates, results, kitti, telemetry, scans, wire)
}


def faults(name: str, cases: range, kept: Path) -> Iterator[str]:
    """One line for each place in the code where a case goes wrong."""
    seen = set()
    for case in cases:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)  # it would be a second line, or a wrong result
            started, kind, detail = time.process_time(), "", ""
            try:
                TARGETS[name](Path(folder), random.Random(case))
            except InputError:
                pass
            except Exception as error:
                own = [
                    frame
                    for frame in traceback.extract_tb(error.__traceback__)
                    if "site-packages" not in frame.filename
                ]
                kind, detail = (
                    f"{type(error).__name__} at {Path(own[-1].filename).name}:{own[-1].lineno}",
                    str(error),
                )
            if not kind and case != cases[0] and time.process_time() - started > SLOW_S:  # the first one compiles
                kind = "slow"
            if kind and kind not in seen:
                seen.add(kind)
                shutil.copytree(folder, kept / f"{name}-{case}", symlinks=True, dirs_exist_ok=True)
                yield f"{name} {case}: {kind}: {' '.join(detail.split())[:200]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS))
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the first case")
    parser.add_argument("--out", type=Path, default=Path("out/fuzz"))
    arguments, clean = parser.parse_args(), True
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    for name in arguments.targets:
        for fault in faults(name, range(arguments.seed, arguments.seed + arguments.cases), arguments.out):
            clean = False
            print(fault, flush=True)
    sys.exit(not clean)


if __name__ == "__main__":
    main()
