"""A bag as a log. Each message of its LiDAR's topic is a frame."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.rig import Camera
from drivewm.data.bags.bag import BAG_SUFFIXES, Bag
from drivewm.data.bags.frames import FrameTree
from drivewm.data.bags.messages import pixels_of, records_of
from drivewm.data.clouds.format import ScanFormat, sample
from drivewm.data.clouds.mounting import grounded
from drivewm.data.clouds.settings import SETTINGS_FILE, ScanSettings
from drivewm.data.folders import files_in, folders_under, nearest_settings
from drivewm.data.lidar_log import Trajectory
from drivewm.data.sensors import nearest, rate_of, usable
from drivewm.data.uncalibrated import UncalibratedLog

VEHICLE_FRAMES = ("base_link", "base_footprint")  # ROS's names for frames with x forward and z up
MATCH_NS = 60_000_000
USUAL_RATE_HZ = 10.0


def find_bags(root: Path) -> list[Log]:
    """Each bag file is a log. So is a ROS 2 bag's folder, however many files it is split into."""
    if root.is_file():
        return [BagLog(root, root.parent)] if root.suffix.lower() in BAG_SUFFIXES else []
    logs: list[Log] = []
    for folder in folders_under(root):
        paths = files_in(folder, BAG_SUFFIXES)
        logs += [
            BagLog(path, root) for path in ([folder] if paths and (folder / "metadata.yaml").exists() else paths)
        ]
    return logs


class Topic(NamedTuple):
    name: str
    frame: str
    recorded: Array  # nanoseconds, for each message
    measured: Array

    @property
    def stamped(self) -> bool:
        """Some drivers leave the time of measurement unset."""
        return bool((np.diff(self.measured) > 0).mean() > 0.5 if len(self.measured) > 1 else self.measured[0])


class BagLog(UncalibratedLog):
    def __init__(self, path: Path, root: Path) -> None:
        self._bag, self.name = Bag(path), path.resolve().name if path.is_dir() else path.stem
        folder = path if path.is_dir() else path.parent
        self.settings, self._described = nearest_settings(ScanSettings, SETTINGS_FILE, folder, root)
        self._lidar, self._tree = self._choose_lidar(), FrameTree(self._bag.listed("link"))
        stamps = self._lidar.measured if self._lidar.stamped else self._lidar.recorded
        stamps, numbers = np.unique(stamps, return_index=True)  # in order, and each moment once

        self._moving = self._moving_frame()
        poses = np.tile(np.eye(4), (len(stamps), 1, 1))
        if self._moving is not None:
            poses = self._tree.place(self._moving, self._tree.chain(self._moving)[-1], stamps / 1e9)
        if not (posed := np.isfinite(poses).all(axis=(1, 2))).any():  # they are on another clock
            self._moving, posed = None, ~posed

        topics = {_camera_name(topic.name): topic for topic in self._topics("picture")}
        self._lenses = {name: lens for name, topic in topics.items() if (lens := self._lens(topic))}
        matches = {name: self._match(topics[name], numbers) for name in self._lenses}
        kept, cameras = usable(posed, {name: match >= 0 for name, match in matches.items()})
        if not len(kept):
            kept, cameras = usable(posed, {})
        self._pictures = {name: (topics[name], matches[name][kept]) for name in cameras}
        self._unused = [topic.name for name, topic in topics.items() if name not in cameras]

        self._numbers, self._world_from_moving = numbers[kept], poses[kept]
        self.times, self.missing_frames = (stamps[kept] - stamps[0]) / 1e9, len(self._lidar.recorded) - len(kept)
        self.rate_hz = rate_of((stamps - stamps[0]) / 1e9, USUAL_RATE_HZ)
        self.scan_format = ScanFormat.of_values(sample(range(len(self)), self._records), path, self.settings)
        self.place(path, self._mount())

    def _topics(self, kind: str) -> list[Topic]:
        return [Topic(name, frame, *times.T) for (name, frame), times in self._bag.listed(kind).items()]

    def _choose_lidar(self) -> Topic:
        if not (topics := self._topics("cloud")):
            raise InputError(f"{self._bag.path}: has no sensor_msgs/PointCloud2 messages")
        wanted = self.settings.lidar
        if (
            len(chosen := [each for each in topics if not wanted or each.name.strip("/") == wanted.strip("/")])
            != 1
        ):
            raise InputError(
                f"{self._bag.path}: has point clouds on {', '.join(each.name for each in topics)}; "
                f"name one with `lidar:` in a {SETTINGS_FILE} beside it"
            )
        return chosen[0]

    def _moving_frame(self) -> str | None:
        """The frame that has the vehicle's poses: the LiDAR's own, if the tree joins it to one that moves."""
        tree, frame = self._tree, self._lidar.frame
        if tree.body(frame) in tree.links:
            return frame
        moving = [name for name, link in tree.links.items() if link.moves]
        vehicles = [name for name in moving if name in VEHICLE_FRAMES or "tf" not in tree.links[name].topic]
        if any(frame in tree.chain(name) for name in vehicles):
            raise InputError(
                f"{self._bag.path}: the clouds on {self._lidar.name} are in the fixed frame {frame!r}; "
                f"name a topic in the sensor's own frame with `lidar:` in a {SETTINGS_FILE} beside it"
            )
        return next(iter(vehicles), None)

    def _mount(self) -> Array | None:
        """`ego_from_sensor`, if the tree gives it. A vehicle's frame need not be on the ground."""
        for vehicle in VEHICLE_FRAMES:
            if (mount := self._tree.fixed(self._lidar.frame, vehicle)) is not None:
                return grounded(mount, sample(range(len(self)), self.scan))
        return None

    def _lens(self, pictures: Topic) -> tuple[Array, Array] | None:
        """`lidar_from_optical` and the index's row for the camera, if the bag calibrates it."""
        lenses = {names: rows[0] for names, rows in self._bag.listed("lens").items() if names[1] == pictures.frame}
        mount = self._tree.fixed(pictures.frame, self._lidar.frame)
        if not lenses or mount is None or pictures.frame == self._lidar.frame:
            return None
        # A stereo pair may share its frame, and then the topics' namespaces tell its lenses apart.
        lens = lenses[max(lenses, key=lambda names: pictures.name.startswith(names[0].rpartition("/")[0] + "/"))]
        return (mount, lens) if lens[0] > 0 else None

    def _match(self, pictures: Topic, scans: Array) -> Array:
        """The number of the picture that is nearest to each of these scans, or -1."""
        clock = "measured" if pictures.stamped and self._lidar.stamped else "recorded"
        times, numbers = np.unique(getattr(pictures, clock), return_index=True)
        return np.append(numbers, -1)[nearest(times, getattr(self._lidar, clock)[scans], MATCH_NS)]

    def _records(self, index: int) -> Array:
        message = self._bag.message(self._lidar.name, self._lidar.recorded, int(self._numbers[index]))
        with reading(f"{self._bag.path}, frame {index}", TypeError):
            return records_of(message)

    def scan(self, index: int) -> Array:
        return self.scan_format.convert(self._records(index), self._bag.path)

    def recorded(self, ego_from_sensor: Array) -> Trajectory | None:
        if self._moving is None:
            return None
        topic = self._tree.links[self._tree.body(self._moving)].topic
        if self._moving == self._lidar.frame:
            return Trajectory(self._world_from_moving @ np.linalg.inv(ego_from_sensor), topic)
        return Trajectory(self._world_from_moving, f"{topic}, with the LiDAR taken to be right above its frame")

    def cameras(self, ego_from_sensor: Array) -> tuple[Camera, ...]:
        cameras = []
        for name in self._pictures:
            (lidar_from_optical, lens), (height, width, _) = self._lenses[name], self.image(0, name).shape
            intrinsics = lens[:9].reshape(3, 3) * width / (lens[9] or width)  # pictures may have been shrunk
            with reading(f"{self._bag.path}, camera {name}"):
                cameras.append(
                    Camera.calibrated(name, ego_from_sensor @ lidar_from_optical, intrinsics, width, height)
                )
        return tuple(sorted(cameras, key=lambda camera: abs(camera.mount.yaw)))

    def image(self, index: int, camera: str) -> Array:
        topic, numbers = self._pictures[camera]
        message = self._bag.message(topic.name, topic.recorded, int(numbers[index]))
        with reading(f"{self._bag.path}, frame {index} of {topic.name}", KeyError):
            return pixels_of(message)

    def files(self) -> list[Path]:
        return [*self._bag.files, *self._described]

    def guesses(self) -> dict[str, Any]:
        unused = {"cameras_left_out": self._unused} if self._unused else {}
        return super().guesses() | {"lidar": self._lidar.name} | unused


def _camera_name(topic: str) -> str:
    """Such as "camera_front" for /camera/front/image_raw/compressed."""
    return "_".join(re.findall(r"[A-Za-z0-9]+", re.sub(r"/image[^/]*(/compressed)?$", "", topic))) or "front"
