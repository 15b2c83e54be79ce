"""Driving one of our agents on the Leaderboard's inputs alone."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from carla_bridge.axes import mirrored_scan, mounted_at, rgb_of, yaw_of_compass
from carla_bridge.geodesy import Origin
from carla_bridge.sweeps import SEAMS_ASIDE, Sweeps
from drivewm.core.driving import TICK, Agent, Control, Observation
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, pose
from drivewm.core.localiser import Localiser
from drivewm.core.rig import Mount, Rig
from drivewm.core.route import Route
from drivewm.core.scenario import Waypoint
from drivewm.core.sparse_route import densified
from drivewm.data.resampling import resample_scan
from drivewm.sim.guard import Guard
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import town_of
from drivewm.sim.simulator import ticks_between_frames

WAITING_TICKS = 10  # for the fixes to average out before it moves
MAP_WAITING_TICKS = 100  # the evaluator does not wait for the map, so a reading of it can be lost
FORGETTING = 0.999


def sensor_specs(rig: Rig, with_map: bool) -> list[dict[str, Any]]:
    def spec(kind: str, name: str, mount: Mount, **more: Any) -> dict[str, Any]:
        location, rotation = mounted_at(mount)
        return {
            "type": f"sensor.{kind}",
            "id": name,
            **dict(zip(("x", "y", "z", "pitch", "yaw", "roll"), (*location, *rotation))),
            **more,
        }

    specs = [spec("other.gnss", "gnss", Mount()), spec("other.imu", "imu", Mount())]
    specs.append({"type": "sensor.speedometer", "id": "speed", "reading_frequency": 1 / TICK})
    if rig.lidar:
        specs.append(spec("lidar.ray_cast", "lidar", Mount.from_matrix(_ego_from_lidar(rig))))
    for camera in rig.cameras:
        size = {"width": camera.width, "height": camera.height, "fov": math.degrees(camera.fov)}
        specs.append(spec("camera.rgb", f"camera_{camera.name}", camera.mount, **size))
    return specs + [{"type": "sensor.opendrive_map", "id": "map", "reading_frequency": 4}] * with_map


def _ego_from_lidar(rig: Rig) -> Array:
    assert rig.lidar
    return rig.lidar.mount.ego_from_sensor @ pose(yaw=SEAMS_ASIDE)


class Navigation:
    """Follows both of CARLA's meanings of latitude, and believes the one that stays on the route."""

    def __init__(self, origin: Origin, route: Route) -> None:
        self._route, self._meanings = route, (origin.from_mercator, origin.from_transverse)
        self._localisers = [Localiser(float(route.yaw[0])) for _ in self._meanings]
        self._errors, self._progress = np.zeros(2), 0.0

    def update(self, time: float, gnss: Sequence[float], compass: float, speed: float) -> Array:
        yaw, poses, places = yaw_of_compass(compass), [], []
        for number, (meaning, localiser) in enumerate(zip(self._meanings, self._localisers)):
            fix = meaning(gnss[0], gnss[1])
            poses.append(localiser.update(time, fix, yaw, speed))
            places.append(self._route.locate(poses[-1][0, 3], poses[-1][1, 3], self._progress)[0])
            on_route = self._route.pose_at(np.clip(places[-1:], self._progress - 8, self._progress + 8))[0][0]
            self._errors[number] = FORGETTING * self._errors[number] + np.nan_to_num(
                np.square(fix - on_route).sum()
            )
        best = int(self._errors.argmin())
        self._progress = places[best] if np.isfinite(gnss).all() else self._progress
        return poses[best]


class Pilot:
    def __init__(self, agent: Agent, plan: Array, fixes: Array, with_map: bool) -> None:
        """From PLAN records, and their (N, 2) latitudes and longitudes."""
        self.guard, self._plan = Guard(agent), plan
        self._route = densified(plan)
        self._opendrive: str | None = None
        self._navigation = Navigation(Origin.of_plan(plan["point"][:, :2], fixes), self._route)
        self._odometry, self._sweeps = Localiser(float(plan["yaw"][0])), Sweeps()
        self._ticks, self._start = 0, MAP_WAITING_TICKS if with_map else WAITING_TICKS

    def act(self, data: dict[str, Any]) -> Control:
        """`data` holds each sensor's reading by its id."""
        self._ticks += 1
        rig, time, nothing = self.guard.rig, self._ticks * TICK, np.full(7, np.nan)
        speed, compass = float(data.get("speed", {}).get("speed", np.nan)), float(data.get("imu", nothing)[6])
        world_from_ego = self._navigation.update(time, data.get("gnss", nothing), compass, speed)
        # Sweeps are joined by dead reckoning, which does not jump with the fixes.
        moved = self._odometry.update(time, nothing[:2], yaw_of_compass(compass), speed)
        if rig.lidar and "lidar" in data:
            self._sweeps.add(mirrored_scan(data["lidar"]), moved @ _ego_from_lidar(rig))
        else:
            self._sweeps = Sweeps()
        if self._ticks < self._start and "map" in data and self._opendrive is None:
            self._read_map(data["map"]["opendrive"])
            self._start = max(self._ticks, WAITING_TICKS)
        if self._ticks < self._start:
            return Control(brake=1.0)
        due = (self._ticks - self._start) % ticks_between_frames(rig) == 0
        frame = self._frame(time, world_from_ego, data) if due else None
        return self.guard.act(
            Observation(time, world_from_ego, max(speed, 0.0), self._route, frame, self._opendrive)
        )

    def _read_map(self, opendrive: str) -> None:
        self._town = town_of(opendrive, "the Leaderboard's map")
        waypoints = [
            Waypoint(x=x, y=y, z=z, yaw=yaw) for (x, y, z), yaw in zip(self._plan["point"], self._plan["yaw"])
        ]
        self._route, self._opendrive = plan_route(self._town, waypoints, "the Leaderboard's plan").route, opendrive

    def _frame(self, time: float, world_from_ego: Array, data: dict[str, Any]) -> Frame:
        rig, points = self.guard.rig, None
        if rig.lidar and self._sweeps.whole:
            points = self._sweeps.scan(_ego_from_lidar(rig))
            points = resample_scan(points, rig.lidar) if np.isfinite(points).all() else points
        names = [camera.name for camera in rig.cameras if f"camera_{camera.name}" in data]
        return Frame(time, world_from_ego, points, {name: rgb_of(data[f"camera_{name}"]) for name in names})
