"""The KITTI tracking benchmark, read in place."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np

from drivewm.core.errors import InputError
from drivewm.core.frame import BOX
from drivewm.core.geometry import Array, pose
from drivewm.core.log import Log
from drivewm.core.rig import Camera, Lidar, Mount, Rig
from drivewm.data.captions import describe_objects, manoeuvre
from drivewm.data.clips import log_actions
from drivewm.data.kitti_text import read_calibration, read_oxts, read_tracking_labels
from drivewm.data.sensors import read_image, read_scan

RATE_HZ = 10.0
# The IMU rides over the rear axle, 0.93 m up.
EGO_FROM_IMU = pose(z=0.93)
# KITTI's cameras have x right, y down and z forward.
OPTICAL_FROM_CAMERA = np.array([[0.0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])


def find_kitti_tracking(root: Path) -> list[Log]:
    """The sequences under a data set's root, or under its `training` or `testing` folder."""
    splits = (root, root / "training", root / "testing")
    sequences = [path for split in splits for path in sorted(split.glob("velodyne/[0-9][0-9][0-9][0-9]"))]
    return [KittiTrackingLog(path.parents[1], path.name) for path in sequences if any(path.glob("*.bin"))]


class KittiTrackingLog(Log):
    def __init__(self, split: Path, sequence: str) -> None:
        self.name = f"{split.resolve().name}/{sequence}"
        self._scans = split / "velodyne" / sequence
        self._images = split / "image_02" / sequence
        self._label_file = split / "label_02" / f"{sequence}.txt"

        pose_file = split / "oxts" / f"{sequence}.txt"
        world_from_imu = read_oxts(pose_file)
        scans, images = _frame_numbers(self._scans, "bin"), _frame_numbers(self._images, "png")
        self._numbers = sorted(scans & images if images else scans)
        if not self._numbers:
            raise InputError(f"{self._scans}: no frame has both a scan and an image")
        if self._numbers[-1] >= len(world_from_imu):
            raise InputError(f"{pose_file}: {len(world_from_imu)} poses, but frame {self._numbers[-1]} exists")
        self.missing_frames = len(world_from_imu) - len(self._numbers)
        self.times = np.array(self._numbers) / RATE_HZ
        self.world_from_ego = world_from_imu[self._numbers] @ np.linalg.inv(EGO_FROM_IMU)

        projection, rectified_from_camera0, camera0_from_lidar, lidar_from_imu = read_calibration(
            split / "calib" / f"{sequence}.txt", "P2", "R_rect", "Tr_velo_cam", "Tr_imu_velo"
        )
        self._ego_from_lidar = EGO_FROM_IMU @ np.linalg.inv(lidar_from_imu)
        self._ego_from_rectified = self._ego_from_lidar @ np.linalg.inv(
            rectified_from_camera0 @ camera0_from_lidar
        )
        lidar = Lidar(  # a Velodyne HDL-64E
            mount=Mount.from_matrix(self._ego_from_lidar),
            channels=64,
            columns=2083,
            highest=math.radians(2),
            lowest=math.radians(-24.8),
            range=120,
        )
        self.rig = Rig(lidar=lidar, cameras=(self._camera(projection),) if images else (), rate_hz=RATE_HZ)

    def _camera(self, projection: Array) -> Camera:
        height, width, _ = self.image(0, "front").shape
        rectified_from_optical = pose(*-np.linalg.solve(projection[:3, :3], projection[:3, 3]))
        return Camera(
            mount=Mount.from_matrix(self._ego_from_rectified @ rectified_from_optical @ OPTICAL_FROM_CAMERA),
            width=width,
            height=height,
            fov=2 * math.atan(width / 2 / abs(projection[0, 0])),
            centre=(projection[0, 2] + 0.5, projection[1, 2] + 0.5),  # KITTI counts from the first pixel's middle
        )

    @cached_property
    def _labels(self) -> dict[int, Array] | None:
        if not self._label_file.exists():
            return None
        return read_tracking_labels(self._label_file, self._ego_from_rectified)

    @cached_property
    def _actions(self) -> Array:
        return log_actions(self)

    def points(self, index: int) -> Array:
        return read_scan(self._scans / f"{self._numbers[index]:06d}.bin", self._ego_from_lidar)

    def image(self, index: int, camera: str) -> Array:
        return read_image(self._images / f"{self._numbers[index]:06d}.png")

    def boxes(self, index: int) -> Array | None:
        return None if self._labels is None else self._labels.get(self._numbers[index], np.zeros(0, BOX))

    def caption(self, index: int) -> str:
        # KITTI has no weather field; all of it was recorded by day.
        motion = manoeuvre(self._actions, self.times, index)
        return ", ".join(filter(None, ["daytime", motion, describe_objects(self.boxes(index))]))


def _frame_numbers(folder: Path, suffix: str) -> set[int]:
    return {int(path.stem) for path in folder.glob(f"{'[0-9]' * 6}.{suffix}")}
