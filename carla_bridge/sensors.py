"""A rig as CARLA's sensors, whose readings are matched by frame."""

import math
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

import carla
import numpy as np

from carla_bridge.actors import pose_from, transform
from carla_bridge.axes import depth_of, mirrored_scan, mounted_at, rgb_of
from carla_bridge.sweeps import ROTATION_HZ, SEAMS_ASIDE, Sweeps
from drivewm.core.errors import InputError, SimulatorLost
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, pose
from drivewm.core.rig import Lidar, Mount, Rig

# Each kind of camera: its field of a frame, and how to read that from RGB.
PICTURES: dict[str, tuple[str, Callable[[Array], Array]]] = {
    "rgb": ("images", np.asarray),
    "depth": ("depths", depth_of),
    "semantic_segmentation": ("semantics", lambda rgb: rgb[..., 0]),
}


def _lidar_attributes(lidar: Lidar, seed: int) -> dict[str, float]:
    return {
        "channels": lidar.channels,
        "range": lidar.range,
        "points_per_second": lidar.channels * lidar.columns * ROTATION_HZ,
        "rotation_frequency": ROTATION_HZ,
        "upper_fov": math.degrees(lidar.highest),
        "lower_fov": math.degrees(lidar.lowest),
        "noise_stddev": lidar.noise,
        "noise_seed": seed % 2**31,
        "dropoff_general_rate": lidar.dropout,
        "dropoff_zero_intensity": 0,
    }


class Sensors:
    def __init__(self, server: carla.World, ego: carla.Actor, timeout_s: float) -> None:
        self._server, self._ego, self._timeout_s = server, ego, timeout_s
        self.actors: list[carla.Sensor] = []
        self._queues: dict[str, SimpleQueue] = {}
        self._readings: dict[str, Any] = {}
        self._sweeps, self._rig = Sweeps(), Rig()

    def attach(self, kind: str, mount: Mount, attributes: dict[str, Any]) -> SimpleQueue:
        blueprint, queue = self._server.get_blueprint_library().find(kind), SimpleQueue[Any]()
        for name, value in attributes.items():
            blueprint.set_attribute(name, str(value))
        self.actors.append(self._server.spawn_actor(blueprint, transform(*mounted_at(mount)), attach_to=self._ego))
        self.actors[-1].listen(queue.put)
        return queue

    def mount(self, rig: Rig, seed: int) -> None:
        self._rig = rig
        if rig.lidar:
            self._ego_from_lidar = rig.lidar.mount.ego_from_sensor @ pose(yaw=SEAMS_ASIDE)
            mount, attributes = Mount.from_matrix(self._ego_from_lidar), _lidar_attributes(rig.lidar, seed)
            self._queues["the LiDAR"] = self.attach("sensor.lidar.ray_cast", mount, attributes)
        for camera in rig.cameras:
            if not np.allclose(camera.principal_point, (camera.width / 2, camera.height / 2)):
                raise InputError(f"camera {camera.name}: CARLA's cameras have their principal point in the middle")
            attributes = {
                "image_size_x": camera.width,
                "image_size_y": camera.height,
                "fov": math.degrees(camera.fov),
            }
            for kind, wanted in zip(PICTURES, (True, camera.depth, camera.semantics)):
                if wanted:
                    queue = self.attach(f"sensor.camera.{kind}", camera.mount, attributes)
                    self._queues[f"{kind} camera {camera.name}"] = queue

    def collect(self, frame: int) -> None:
        """Wait for each sensor's reading of this frame. Earlier ones are dropped."""
        for name, queue in self._queues.items():
            try:
                while (reading := queue.get(timeout=self._timeout_s)).frame < frame:
                    pass
            except Empty:
                raise SimulatorLost(f"{name} sent nothing for frame {frame} in {self._timeout_s:g} s") from None
            if reading.frame > frame:
                raise SimulatorLost(f"{name} skipped frame {frame}; is another client ticking the server?")
            self._readings[name] = reading
        if (scan := self._readings.get("the LiDAR")) is not None:
            points = np.frombuffer(scan.raw_data, np.float32).reshape(-1, 4)
            self._sweeps.add(mirrored_scan(points), pose_from(scan.transform))

    def frame(self, time: float, world_from_ego: Array) -> Frame:
        points = self._sweeps.scan(self._ego_from_lidar) if self._sweeps.whole else None
        frame = Frame(time, world_from_ego, points)
        for camera in self._rig.cameras:
            for kind, (field, decode) in PICTURES.items():
                if (image := self._readings.get(f"{kind} camera {camera.name}")) is not None:
                    pixels = np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4)
                    getattr(frame, field)[camera.name] = decode(rgb_of(pixels))
        return frame
