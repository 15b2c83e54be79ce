"""Our sensors, with CARLA's attributes and messages."""

import math
import struct
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import msgpack
import numpy as np

from carla_bridge.axes import MIRROR, bgra, depth_picture, imu_reading, mirrored_scan
from carla_bridge.server.bodies import Actor
from carla_bridge.sweeps import swept
from drivewm.core.geometry import Array, pose
from drivewm.core.rig import Camera, Lidar, Mount
from drivewm.sim.sensors.camera import CameraSensor
from drivewm.sim.sensors.lidar import LidarSensor

if TYPE_CHECKING:
    from carla_bridge.server.stage import Stage

MOST_PIXELS = 4096 * 2304


class Sensor(Actor, ABC):
    KIND: int  # its place in the client's registry of sensors

    def set_up(self, settings: dict[str, Any]) -> None:
        self.settings, self.rng = settings, np.random.default_rng(abs(settings.get("noise_seed", 0)))
        self._waited = math.inf

    def due(self, seconds: float) -> bool:
        self._waited += seconds
        if self._waited < self.settings["sensor_tick"] - 1e-6:
            return False
        self._waited = 0.0
        return True

    @abstractmethod
    def read(self, stage: "Stage", seconds: float) -> list[bytes]:
        """The bodies of this tick's messages."""

    def noise(self, names: list[str]) -> Array:
        """For attributes whose names have `{}` in the place of "stddev" or "bias"."""
        spread, bias = (
            [self.settings.get(name.format(part), 0.0) for name in names] for part in ("stddev", "bias")
        )
        return self.rng.normal(bias, np.abs(spread))


class ColourCamera(Sensor):
    KIND = 13

    def set_up(self, settings: dict[str, Any]) -> None:
        super().set_up(settings)
        width, height = settings["image_size_x"], settings["image_size_y"]
        if width * height > MOST_PIXELS:
            raise ValueError(f"a camera may have {MOST_PIXELS} pixels at most")
        self.sensor = CameraSensor(
            Camera(mount=Mount(), width=width, height=height, fov=math.radians(settings["fov"]))
        )

    def read(self, stage: "Stage", seconds: float) -> list[bytes]:
        # The vehicle's pose matters apart from the camera's, for its headlights.
        self.sensor.ego_from_camera = self.placed if self.parent else np.eye(4)
        picture = bgra(self.picture(stage))
        return [struct.pack("<IIf", picture.shape[1], picture.shape[0], self.settings["fov"]) + picture.tobytes()]

    def picture(self, stage: "Stage") -> Array:
        return self.sensor.colour(stage.view(self), stage.weather, self.rng)


class DepthCamera(ColourCamera):
    KIND = 1

    def picture(self, stage: "Stage") -> Array:
        return depth_picture(self.sensor.depth_and_semantics(stage.view(self))[0])


class SemanticCamera(ColourCamera):
    KIND = 14

    def picture(self, stage: "Stage") -> Array:
        return self.sensor.depth_and_semantics(stage.view(self))[1][..., None] * np.array([1, 0, 0], np.uint8)


class RayCastLidar(Sensor):
    KIND = 11

    def set_up(self, settings: dict[str, Any]) -> None:
        super().set_up(settings)
        self.lidar = Lidar(
            mount=Mount(),
            channels=settings["channels"],
            columns=round(settings["points_per_second"] / settings["channels"] / settings["rotation_frequency"]),
            highest=math.radians(settings["upper_fov"]),
            lowest=math.radians(settings["lower_fov"]),
            range=settings["range"],
            noise=settings["noise_stddev"],
            dropout=settings["dropoff_general_rate"],
        )
        self.sensor, self.angle = LidarSensor(self.lidar), 0.0

    def read(self, stage: "Stage", seconds: float) -> list[bytes]:
        lidar, view = self.lidar, stage.view(self)
        points = self.sensor.scan(view.scenery.triangles, view.instances, self.pose, stage.weather, self.rng)
        turn = math.tau * self.settings["rotation_frequency"] * seconds
        points, self.angle = swept(mirrored_scan(points), self.angle, turn), (self.angle + turn) % math.tau
        counts = np.bincount(
            lidar.channels_of(points).round().astype(int).clip(0, lidar.channels - 1), None, lidar.channels
        )
        return [struct.pack("<fI", self.angle, lidar.channels) + counts.astype("<u4").tobytes() + points.tobytes()]


class Imu(Sensor):
    KIND = 5

    def read(self, stage: "Stage", seconds: float) -> list[bytes]:
        carrier, names = (
            self.parent or self,
            [f"noise_{part}_{{}}_{a}" for part in ("accel", "gyro") for a in "xyz"],
        )
        *motion, compass = imu_reading(self.pose, np.array(carrier.acceleration), carrier.yaw_rate)
        return [msgpack.packb([*(motion + self.noise(names)).reshape(2, 3).tolist(), compass])]


class Gnss(Sensor):
    KIND = 4

    def read(self, stage: "Stage", seconds: float) -> list[bytes]:
        x, y, z = self.pose[:3, 3]
        noise = self.noise([f"noise_{axis}_{{}}" for axis in ("lat", "lon", "alt")])
        return [msgpack.packb(np.add((*stage.gnss_fix(x, y), z), noise).tolist())]


class CollisionSensor(Sensor):
    KIND = 0
    MASS = 1700.0
    SCENERY = Actor(0, [0, "static.static", []], pose())

    def read(self, stage: "Stage", seconds: float) -> list[bytes]:
        if not self.parent or not stage.contacts.get(self.parent.number):
            return []
        own, impulse = self.parent.described(), (self.MASS * seconds * MIRROR * self.parent.acceleration).tolist()
        others = stage.contacts[self.parent.number]
        return [msgpack.packb([own, (other or self.SCENERY).described(), impulse]) for other in others]


class ClientSide(Sensor):
    KIND = 6

    def read(self, stage: "Stage", seconds: float) -> list[bytes]:
        return []


SENSORS: dict[str, type[Sensor]] = {
    "sensor.camera.rgb": ColourCamera,
    "sensor.camera.depth": DepthCamera,
    "sensor.camera.semantic_segmentation": SemanticCamera,
    "sensor.lidar.ray_cast": RayCastLidar,
    "sensor.other.imu": Imu,
    "sensor.other.gnss": Gnss,
    "sensor.other.collision": CollisionSensor,
    "sensor.other.lane_invasion": ClientSide,
}
