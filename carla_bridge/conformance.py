"""Whether a server behaves as the bridge assumes. It drives a car there, on the map that is loaded."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from carla_bridge.axes import yaw_of_compass
from carla_bridge.config import CarlaConfig
from carla_bridge.connection import shared_connection, talking
from carla_bridge.geodesy import Origin
from carla_bridge.simulator import CarlaSimulator
from drivewm.core.boxes import points_in_boxes
from drivewm.core.driving import TICK, Control, Tick
from drivewm.core.errors import InputError, SimulatorLost
from drivewm.core.geometry import wrap_angle, yaw_of
from drivewm.core.hazards import Obstacle
from drivewm.core.rig import Camera, Lidar, Mount, Rig
from drivewm.core.scenario import Scenario, Traffic
from drivewm.sim.blind import Blind
from drivewm.sim.hazards.scripts import script_for
from drivewm.sim.maps.routing import plan_route, random_waypoints
from drivewm.sim.maps.town import load_town
from drivewm.sim.sensors.meshes import Tag

RIG = Rig(lidar=Lidar(), cameras=(Camera(width=256, height=128, depth=True, semantics=True),), rate_hz=1 / TICK)
OBSTACLE = Obstacle(at=35, offset=-1.0)  # a car, a little to the right
type Finding = tuple[str, bool, str]  # what was checked, whether it held, and what was measured


def _straight_street(name: str, maps: Path) -> Scenario:
    town, rng = load_town(name, maps), np.random.default_rng(0)
    for _ in range(500):
        waypoints = random_waypoints(town, 70, rng)
        way = plan_route(town, waypoints, name)
        script = script_for(OBSTACLE, town, way)
        if script and script.at == OBSTACLE.at and np.ptp(way.route.yaw[:45]) < 0.02:
            empty = Traffic(vehicles=0, pedestrians=0, parked=0)
            return Scenario(name="conformance", town=name, waypoints=waypoints, hazards=(OBSTACLE,), traffic=empty)
    raise InputError(f"{name} has no straight street; load another map")


def _drive(simulator: CarlaSimulator, tick: Tick, until: Callable[[Tick], bool]) -> Tick:
    driver = Blind()
    for _ in range(400):
        if until(tick):
            break
        tick = simulator.step(driver.act(tick.observation))
    return tick


def _controls(simulator: CarlaSimulator, scenario: Scenario) -> Iterator[Finding]:
    start = simulator.reset(scenario, Rig()).observation.world_from_ego
    gnss, imu = (simulator.sensors.attach(f"sensor.other.{kind}", Mount(), {}) for kind in ("gnss", "imu"))
    for _ in range(40):
        seen = simulator.step(Control(0.6, 0, 0.1)).observation
    moved = np.linalg.inv(start) @ seen.world_from_ego
    yield (
        "throttle_moves_forward",
        moved[0, 3] > 1 and seen.speed > 1,
        f"{moved[0, 3]:.1f} m, {seen.speed:.1f} m/s",
    )
    yield (
        "left_is_left",
        moved[1, 3] > 0 and float(yaw_of(moved)) > 0,
        f"{math.degrees(yaw_of(moved)):.1f} degrees",
    )
    for _ in range(40):
        seen = simulator.step(Control(brake=1.0)).observation
    yield "brake_stops", seen.speed < 0.1, f"{seen.speed:.2f} m/s"

    fix, compass = ([queue.get() for _ in range(queue.qsize())][-1] for queue in (gnss, imu))
    origin, position = Origin.of_map(seen.opendrive or ""), seen.world_from_ego[:2, 3]
    meanings = origin.from_mercator, origin.from_transverse
    error = min(math.dist(meaning(fix.latitude, fix.longitude), position) for meaning in meanings)
    yield "gnss_is_understood", error < 0.5, f"{error:.2f} m off"
    error = abs(wrap_angle(yaw_of_compass(compass.compass) - float(yaw_of(seen.world_from_ego))))
    yield "compass_is_understood", error < 0.02, f"{math.degrees(error):.1f} degrees off"


def _sensors(simulator: CarlaSimulator, scenario: Scenario) -> Iterator[Finding]:
    tick = _drive(simulator, simulator.reset(scenario, RIG), lambda _: simulator.world.progress > OBSTACLE.at - 14)
    frame, (camera,), box = tick.observation.frame, RIG.cameras, simulator.labels()[:1]
    assert frame and frame.points is not None
    x, y, z, _ = frame.points.T
    octants = np.bincount((np.arctan2(y, x) // (math.pi / 4)).astype(int) % 8, minlength=8)
    yield (
        "half_sweeps_join",
        bool(octants.min() > octants.max() / 4),
        f"{octants.min()} to {octants.max()} points an octant",
    )
    ground = float(np.median(z[(x > 5) & (x < 9) & (abs(y) < 1)]))
    yield "road_is_at_zero", abs(ground) < 0.2, f"{ground:.2f} m"
    box["size"] += 0.4
    near = frame.points[(z > 0.4) & (np.hypot(x - box["centre"][0, 0], y) < 3)]
    inside = points_in_boxes(near, box).sum() / max(len(near), 1)
    yield "lidar_agrees_with_labels", inside > 0.9, f"{inside:.0%} of the obstacle's points are in its box"

    (across,), _, (depth,) = camera.project(box["centre"])
    rows, columns = np.nonzero((frame.semantics[camera.name] == Tag.CAR) & (frame.depths[camera.name] < depth + 3))
    depths = frame.depths[camera.name][rows, columns]
    # Not the ego's bonnet, nor what is parked beside the road.
    own = (depths > 4) & (abs(columns - camera.width / 2) * depths / camera.focal_length < 3)
    error = abs(columns[own].mean() - across) if own.any() else math.inf
    yield "camera_agrees_with_labels", error < 6, f"{error:.1f} pixels off"

    tick = _drive(simulator, tick, lambda tick: bool(tick.contacts))
    kinds = [contact.kind for contact in tick.contacts]
    yield "collisions_are_reported", kinds == ["vehicle"], ", ".join(kinds) or "none"
    matched, wrong = simulator.puppets.check_lights()
    lights = len(simulator.town.network.lights)
    yield (
        "lights_obey",
        matched == lights and not wrong,
        f"{matched} of {lights} found, {wrong} with another colour",
    )


def conformance(config: CarlaConfig) -> tuple[dict[str, str], dict[str, str]]:
    """What was measured in the checks that held, and in those that did not."""
    findings: list[Finding] = []
    with TemporaryDirectory() as folder:
        simulator, connection = CarlaSimulator(config, 1, Path(folder)), shared_connection(config, 1)
        try:
            with talking():
                server = connection.client.get_world()
                server.tick() if server.get_settings().synchronous_mode else server.wait_for_tick()
                name, before = (
                    server.get_map().name.rpartition("/")[2],
                    (len(server.get_actors()), server.get_settings()),
                )
                (Path(folder) / f"{name}.xodr").write_text(server.get_map().to_opendrive(), encoding="utf-8")
                scenario = _straight_street(name, Path(folder))
                findings += _controls(simulator, scenario)
                findings += _sensors(simulator, scenario)
                simulator.close()
                server.tick() if server.get_settings().synchronous_mode else server.wait_for_tick()
                after = len(server.get_actors()), server.get_settings()
            findings.append(("leaves_no_trace", after == before, f"{after[0] - before[0]} actors are left"))
        except (SimulatorLost, InputError) as error:
            findings.append(("conformance", False, str(error)))
        finally:
            simulator.close()
    passed, failed = (
        {name: found for name, held, found in findings if held == wanted} for wanted in (True, False)
    )
    return passed, failed
