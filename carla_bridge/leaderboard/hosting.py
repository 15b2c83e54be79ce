"""Anyone's Leaderboard agent as one of ours, so that it runs in either simulator."""

import inspect
import math
import sys
from functools import cache
from importlib import import_module, util
from pathlib import Path
from typing import Any

import numpy as np

from carla_bridge import axes
from carla_bridge.actors import transform
from carla_bridge.geodesy import Origin
from carla_bridge.leaderboard import stand_ins
from carla_bridge.sweeps import PARTS, ROTATION_HZ, swept
from drivewm.core.driving import TICK, Agent, Control, Observation
from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import move_cloud, wrap_angle, yaw_of
from drivewm.core.rig import Camera, Lidar, Mount, Rig
from drivewm.core.route import Route

# As the Leaderboard fixes them.
LIDAR = Lidar(channels=64, columns=600_000 // (64 * ROTATION_HZ), lowest=math.radians(-30), noise=0, dropout=0.45)
GNSS_NOISE, IMU_NOISE = 5e-6, np.array([0.001, 0.001, 0.015, 0.001, 0.001, 0.001, 0])
KINDS = ("camera.rgb", "lidar.ray_cast", "other.gnss", "other.imu", "speedometer", "opendrive_map")


@cache
def agent_class(path: Path) -> type:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    stand_ins.install()
    sys.path.append(str(path.resolve().parent))  # agents import their neighbours
    try:
        spec = util.spec_from_file_location(f"hosted_{path.stem}", path)
        assert spec and spec.loader, "not a Python file"
        module = sys.modules[spec.name] = util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, module.get_entry_point())
    except Exception as error:
        raise InputError(f"{path}: {type(error).__name__}: {' '.join(str(error).split())}") from error


def _mount(spec: dict[str, Any]) -> Mount:
    return axes.mount_of(*([spec.get(name, 0.0) for name in names] for names in ("xyz", ("pitch", "yaw", "roll"))))


def _rig(specs: list[dict[str, Any]]) -> Rig:
    if unknown := next(
        (spec["type"] for spec in specs if spec["type"].removeprefix("sensor.") not in KINDS), None
    ):
        raise ValueError(f"{unknown} is not supported")
    lidars = [LIDAR.model_copy(update={"mount": _mount(spec)}) for spec in specs if "lidar" in spec["type"]]
    if len(lidars) > 1:
        raise ValueError("only one LiDAR is supported")
    cameras = [
        Camera(
            name=str(n),
            mount=_mount(spec),
            width=spec["width"],
            height=spec["height"],
            fov=math.radians(spec["fov"]),
        )
        for n, spec in enumerate(specs)
        if "camera" in spec["type"]
    ]
    return Rig(lidar=next(iter(lidars), None), cameras=tuple(cameras), rate_hz=1 / TICK)


class HostedAgent(Agent):
    """GNSS, IMU and speed are made from the true pose, with the Leaderboard's noise."""

    def __init__(self, path: Path, config: str) -> None:
        self._path, self._config, kind = path, config, agent_class(path)
        self._first_generation = len(inspect.signature(kind).parameters) == 1
        self.agent = kind(config) if self._first_generation else kind("127.0.0.1", 0, False)
        self._rng, self._ticks = np.random.default_rng(0), 0
        self._last: Observation | None = None

    def start(self, route: Route, opendrive: str | None) -> None:
        """From Leaderboard 2.0 on, an agent has its plan before it is set up and names its sensors."""
        self._origin = Origin.of_map(opendrive or "")
        self._give_plan(route)
        if not self._first_generation:
            self.agent.setup(self._config)
        self._specs = self.agent.sensors()
        with reading(f"{self._path}: sensors()", KeyError, TypeError):
            self.rig = _rig(self._specs)

    def act(self, observation: Observation) -> Control:
        self._last = self._last or observation
        if observation.frame is None:
            return Control(brake=1.0)
        self._ticks += 1
        data = {spec["id"]: (self._ticks, self._read(n, spec, observation)) for n, spec in enumerate(self._specs)}
        self._last, control = observation, self.agent.run_step(data, observation.time + TICK)
        return axes.control_of(
            control.throttle, control.steer, control.brake, control.hand_brake or control.reverse
        )

    def close(self) -> None:
        self.agent.destroy()

    def _give_plan(self, route: Route) -> None:
        option = import_module("agents.navigation.local_planner").RoadOption
        in_gps, in_world = [], []
        for (x, y, z), yaw, command in zip(route.points.tolist(), route.yaw.tolist(), route.commands.tolist()):
            latitude, longitude = self._origin.mercator_fix(x, y)
            in_gps.append(({"lat": latitude, "lon": longitude, "z": z}, option(command)))
            in_world.append((transform(*axes.upright(x, y, z, 0, wrap_angle(yaw))), option(command)))
        self.agent.set_global_plan(in_gps, in_world)

    def _read(self, number: int, spec: dict[str, Any], seen: Observation) -> Any:
        assert seen.frame and self._last
        kind, ego_from_sensor = spec["type"].removeprefix("sensor."), _mount(spec).ego_from_sensor
        world_from_sensor = seen.world_from_ego @ ego_from_sensor
        if kind == "camera.rgb":
            return axes.bgra(seen.frame.images[str(number)])
        if kind == "lidar.ray_cast":
            assert seen.frame.points is not None
            points = axes.mirrored_scan(move_cloud(np.linalg.inv(ego_from_sensor), seen.frame.points))
            return swept(points, self._ticks * math.tau / PARTS, math.tau / PARTS)
        if kind == "other.gnss":
            x, y, z = world_from_sensor[:3, 3]
            return np.array([*self._origin.mercator_fix(x, y), z]) + self._rng.normal(0, GNSS_NOISE, 3)
        if kind == "other.imu":
            turn = float(wrap_angle(yaw_of(seen.world_from_ego) - yaw_of(self._last.world_from_ego))) / TICK
            force = np.array([(seen.speed - self._last.speed) / TICK, seen.speed * turn, 0])
            return np.array(
                axes.imu_reading(world_from_sensor, seen.world_from_ego[:3, :3] @ force, turn)
            ) + self._rng.normal(0, IMU_NOISE)
        if kind == "speedometer":
            return {"speed": seen.speed}
        if seen.opendrive is None:
            raise ValueError("sensor.opendrive_map is not allowed on the sensors track")
        return {"opendrive": seen.opendrive}
