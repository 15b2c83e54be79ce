"""What KITTI's four layouts share: one car, with a Velodyne and a colour camera."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array, pose
from drivewm.core.log import Log
from drivewm.core.rig import Camera, Lidar, Mount, Rig
from drivewm.data.captions import describe
from drivewm.data.clips import log_actions
from drivewm.data.sensors import read_floats, read_image, standard_points, usable

RATE_HZ = 10.0
EGO_FROM_IMU = pose(z=0.93)  # the IMU rides over the rear axle
NOMINAL_EGO_FROM_LIDAR = pose(0.81, -0.32, 1.73)  # for the layouts that have no IMU
USUAL_IMAGE_SHAPE = (375, 1242)


def colour_camera(ego_from_rectified: Array, projection: Array, shape: tuple[int, ...]) -> Camera:
    rectified_from_optical = pose(*-np.linalg.solve(projection[:3, :3], projection[:3, 3]))
    return Camera.calibrated("front", ego_from_rectified @ rectified_from_optical, projection, shape[1], shape[0])


class KittiLog(Log):
    def __init__(self, name: str, scans: Path, images: Path, listed: Array | None = None) -> None:
        """`listed` are the frame numbers that the log should have; by default, those of its scans."""
        self.name = name
        self._scans, self._images = _numbered(scans, "bin"), _numbered(images, "png")
        listed = np.array(sorted(self._scans)) if listed is None else listed
        kept, self._cameras = usable(
            np.isin(listed, list(self._scans)), {"front": np.isin(listed, list(self._images))}
        )
        self.numbers, self.missing_frames = listed[kept], len(listed) - len(kept)
        if not len(kept):
            raise InputError(f"{scans}: holds none of the listed frames")
        self.times = self.numbers / RATE_HZ
        self.world_from_ego = np.broadcast_to(np.eye(4), (len(kept), 4, 4))

    def calibrate(self, ego_from_lidar: Array, rectified_from_lidar: Array, projection: Array) -> None:
        self.ego_from_lidar, self.ego_from_rectified = (
            ego_from_lidar,
            ego_from_lidar @ np.linalg.inv(rectified_from_lidar),
        )
        shape = self.image(0, "front").shape if self._cameras else USUAL_IMAGE_SHAPE
        self._camera = colour_camera(self.ego_from_rectified, projection, shape)
        beams = {"channels": 64, "columns": 2083, "highest": math.radians(2), "lowest": math.radians(-24.8)}
        lidar = Lidar.model_validate({"mount": Mount.from_matrix(ego_from_lidar), "range": 120, **beams})
        self.rig = Rig(lidar=lidar, cameras=(self._camera,) * len(self._cameras), rate_hz=RATE_HZ)

    def rows(self, values: Array, source: Path, what: str) -> Array:
        """This log's frames, out of a file that has one row for each frame number."""
        if max(self._scans) >= len(values):
            raise InputError(f"{source}: {len(values)} {what}, but frame {max(self._scans)} exists")
        self.missing_frames = len(values) - len(self.numbers)
        return values[self.numbers]

    @cached_property
    def _actions(self) -> Array:
        return log_actions(self)

    def files(self) -> list[Path]:
        return [
            each[number] for each in (self._scans, *[self._images] * len(self._cameras)) for number in self.numbers
        ]

    def points(self, index: int) -> Array:
        return standard_points(read_floats(self._scans[self.numbers[index]], 4), self.ego_from_lidar)

    def image(self, index: int, camera: str) -> Array:
        return read_image(self._images[self.numbers[index]])

    def label_camera(self, index: int) -> Camera:
        return self._camera

    def caption(self, index: int) -> str:
        return describe(self, self._actions, index, "daytime")  # KITTI has no weather field, and no night drive


def _numbered(folder: Path, suffix: str) -> dict[int, Path]:
    return {int(path.stem): path for path in folder.glob(f"*.{suffix}") if path.stem.isdecimal()}
