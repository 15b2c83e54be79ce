"""What KITTI's four layouts share: one car, with a Velodyne and a colour camera."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array, pose
from drivewm.core.rig import Camera, Lidar, Mount, Rig
from drivewm.data.captions import describe
from drivewm.data.clips import log_actions
from drivewm.data.clouds.files import SCAN_SUFFIXES
from drivewm.data.clouds.format import ScanFormat, sample
from drivewm.data.clouds.mounting import grounded
from drivewm.data.clouds.settings import SETTINGS_FILE, ScanSettings
from drivewm.data.folders import nearest_settings
from drivewm.data.kitti.files import IMAGE_FOLDERS, IMAGE_SUFFIXES, by_frame, find_folder
from drivewm.data.kitti.text import read_times
from drivewm.data.lidar_log import LidarLog, Trajectory
from drivewm.data.sensors import in_ego_frame, rate_of, read_image, usable

RATE_HZ = 10.0
EGO_FROM_IMU = pose(z=0.93)  # the IMU rides over the rear axle
NOMINAL_EGO_FROM_LIDAR = pose(0.81, -0.32, 1.73)  # for the layouts that have no IMU
USUAL_IMAGE_SHAPE = (375, 1242)
LONGEST_NUMBER = 9  # digits; a longer name is a time


def colour_camera(ego_from_rectified: Array, projection: Array, shape: tuple[int, ...]) -> Camera:
    rectified_from_optical = pose(*-np.linalg.solve(projection[:3, :3], projection[:3, 3]))
    return Camera.calibrated("front", ego_from_rectified @ rectified_from_optical, projection, shape[1], shape[0])


class KittiLog(LidarLog):
    root_from_folder = ".."

    def __init__(self, name: str, folder: Path, scans: str, listed: Sequence[str] | None = None) -> None:
        """`scans` is a path in `folder`, such as "velodyne/0001". Images lie as deep in their own folder.

        `listed` names the frames that the log should have; by default, those of its scans.
        """
        self.name, self._folder, inner = name, folder, scans.partition("/")[2]
        root = (folder / self.root_from_folder).resolve()
        self.settings, self._described = nearest_settings(
            ScanSettings, SETTINGS_FILE, folder.resolve() / scans, root
        )
        self._scans = by_frame(folder / scans, SCAN_SUFFIXES)
        images = find_folder(folder, list(IMAGE_FOLDERS), IMAGE_SUFFIXES, inner)
        self._images = by_frame(images / inner, IMAGE_SUFFIXES) if images else {}
        frames = list(self._scans if listed is None else listed)
        on_disk, pictured = (
            np.array([frame in files for frame in frames]) for files in (self._scans, self._images)
        )
        kept, self._cameras = usable(on_disk, {"front": pictured})
        if not len(kept):
            raise InputError(f"{folder / scans}: holds none of the listed frames")
        self.camera_number = IMAGE_FOLDERS[images.name.lower()] if images else 2
        self._found = {"images": images.name + ", too few to use" * (not self._cameras)} if images else {}

        numbered = all(frame.isdecimal() and len(frame) <= LONGEST_NUMBER for frame in self._scans)
        self._numbers = {frame: int(frame) if numbered else place for place, frame in enumerate(self._scans)}
        self.frames, self.missing_frames = [frames[index] for index in kept], len(frames) - len(kept)
        self._rate_hz = self.settings.rate_hz or RATE_HZ
        self.times = self.numbers / self._rate_hz

    @property
    def numbers(self) -> Array:
        """The frames' numbers: their names, or their places in order where the names are something else."""
        return np.array([self._numbers[frame] for frame in self.frames])

    def keep(self, frames: Array, source: Path, what: str) -> None:
        """Count as missing all but these frames, which are those that `source` has the `what` of."""
        if not frames.any():
            raise InputError(f"{source}: has no {what} for any scan")
        self.frames = [frame for frame, kept in zip(self.frames, frames) if kept]
        self.times, self.missing_frames = self.times[frames], self.missing_frames + int((~frames).sum())

    def time_by(self, path: Path) -> None:
        """Take the times from a file."""
        times = read_times(path, min(self._numbers.values()))
        self.times = self.rows(times, path, "times")
        self.keep(np.isfinite(self.times), path, "time")
        # KITTI's own LiDAR turns a few percent slower than its nominal rate.
        if abs((measured := rate_of(times[np.isfinite(times)], RATE_HZ)) - RATE_HZ) > 1:
            self._rate_hz = measured

    def rows(self, values: Array, source: Path, what: str) -> Array:
        """This log's frames, out of a file that has one row for each frame number, or one for each scan."""
        if (last := max(self._numbers.values())) < len(values):
            self.missing_frames = len(values) - len(self.frames)
            return values[self.numbers]
        if len(values) != len(self._scans):
            raise InputError(f"{source}: {len(values)} {what}, but frame {last} exists")
        return values[np.searchsorted(list(self._numbers.values()), self.numbers)]

    @cached_property
    def scan_format(self) -> ScanFormat:  # type: ignore[override]
        return ScanFormat.of_files(list(self._scans.values()), self.settings)

    def calibrate(self, usual_ego_from_lidar: Array, rectified_from_lidar: Array, projection: Array) -> None:
        """Set the rig. No file gives the LiDAR's height, and other cars use this layout, so the scans check it."""
        if self.settings.mount:
            self.ego_from_lidar = self.settings.mount.ego_from_sensor
        else:
            scans = sample(list(self._scans.values()), self.scan_format.read)
            self.ego_from_lidar = grounded(usual_ego_from_lidar, scans)
        self.ego_from_rectified = self.ego_from_lidar @ np.linalg.inv(rectified_from_lidar)
        shape = self.image(0, "front").shape if self._cameras else USUAL_IMAGE_SHAPE
        with reading(f"{self._folder}, calibration"):
            self._camera = colour_camera(self.ego_from_rectified, projection, shape)
        beams = {"channels": 64, "columns": 2083, "highest": math.radians(2), "lowest": math.radians(-24.8)}
        lidar = Lidar.model_validate({"mount": Mount.from_matrix(self.ego_from_lidar), "range": 120, **beams})
        self.rig = Rig(lidar=lidar, cameras=(self._camera,) * len(self._cameras), rate_hz=self._rate_hz)

    def follow(self, world_from_imu: Array, lidar_from_imu: Array, source: str) -> None:
        """Take the poses from the IMU's. The rig must be set."""
        # Rounding errors would reach the poses, and a stored run would no longer know its data.
        ego_from_imu = (self.ego_from_lidar @ lidar_from_imu).round(9) + 0.0
        self.trajectory = Trajectory(world_from_imu @ np.linalg.inv(ego_from_imu), source)

    @cached_property
    def _actions(self) -> Array:
        return log_actions(self)

    def files(self) -> list[Path]:
        sensors = (self._scans, *[self._images] * len(self._cameras))
        return [*(files[frame] for files in sensors for frame in self.frames), *self._described]

    def points(self, index: int) -> Array:
        return in_ego_frame(self.scan_format.read(self._scans[self.frames[index]]), self.ego_from_lidar)

    def image(self, index: int, camera: str) -> Array:
        return read_image(self._images[self.frames[index]])

    def label_camera(self, index: int) -> Camera | None:
        return self._camera

    def caption(self, index: int) -> str:
        return describe(self, self._actions, index, "daytime")  # KITTI has no weather field, and no night drive

    def guesses(self) -> dict[str, Any]:
        return super().guesses() | self._found
