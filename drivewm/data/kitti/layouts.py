"""KITTI's four layouts, read in place."""

from functools import cached_property
from pathlib import Path

import numpy as np

from drivewm.core.boxes import BOX
from drivewm.core.errors import InputError, reading
from drivewm.core.files import read_text
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.rig import Camera
from drivewm.data.kitti.log import EGO_FROM_IMU, NOMINAL_EGO_FROM_LIDAR, KittiLog, colour_camera
from drivewm.data.kitti.text import read_calibration, read_labels, read_oxts, read_poses, read_times

UNRELATED_S = 1000.0  # between the object set's frames, so that nothing takes them for a sequence


def _with_scans(root: Path, *patterns: str) -> list[Path]:
    """The folders that match a pattern and hold a scan."""
    return [folder for pattern in patterns for folder in sorted(root.glob(pattern)) if any(folder.glob("*.bin"))]


def find_kitti_tracking(root: Path) -> list[Log]:
    folders = _with_scans(
        root, *(f"{split}velodyne/[0-9][0-9][0-9][0-9]" for split in ("", "training/", "testing/"))
    )
    return [TrackingLog(folder.parents[1], folder.name) for folder in folders]


class TrackingLog(KittiLog):
    def __init__(self, split: Path, sequence: str) -> None:
        super().__init__(
            f"{split.resolve().name}/{sequence}", split / "velodyne" / sequence, split / "image_02" / sequence
        )
        self.split = "test" if split.name == "testing" else None
        self._label_file, poses = split / "label_02" / f"{sequence}.txt", split / "oxts" / f"{sequence}.txt"
        self.world_from_ego = self.rows(read_oxts(poses), poses, "poses") @ np.linalg.inv(EGO_FROM_IMU)
        projection, rectify, camera_from_lidar, lidar_from_imu = read_calibration(
            split / "calib" / f"{sequence}.txt", "P2", "R_rect", "Tr_velo_cam", "Tr_imu_velo"
        )
        self.calibrate(EGO_FROM_IMU @ np.linalg.inv(lidar_from_imu), rectify @ camera_from_lidar, projection)

    @cached_property
    def _labels(self) -> dict[int, Array] | None:
        return (
            read_labels(self._label_file, self.ego_from_rectified, tracking=True)
            if self._label_file.exists()
            else None
        )

    def boxes(self, index: int) -> Array | None:
        return None if self._labels is None else self._labels.get(self.numbers[index], np.zeros(0, BOX))


def find_kitti_raw(root: Path) -> list[Log]:
    """From the root, a day's folder or one drive's."""
    folders = _with_scans(root, *("*/" * depth + "velodyne_points/data" for depth in range(3)))
    return [RawLog(folder.parents[1].absolute()) for folder in folders]


class RawLog(KittiLog):
    def __init__(self, drive: Path) -> None:
        scans, day = drive / "velodyne_points", drive.parent
        super().__init__(drive.name, scans / "data", drive / "image_02/data")
        self.times = self.rows(read_times(scans / "timestamps.txt"), scans / "timestamps.txt", "times")
        fixes = [drive / "oxts/data" / f"{number:010d}.txt" for number in self.numbers]
        self.has_poses = (drive / "oxts").exists()
        if self.has_poses:
            self.world_from_ego = read_oxts(*fixes) @ np.linalg.inv(EGO_FROM_IMU)
        projection, rectify = read_calibration(day / "calib_cam_to_cam.txt", "P_rect_02", "R_rect_00")
        camera_from_lidar, lidar_from_imu = (
            np.matmul(*read_calibration(day / f"calib_{pair}.txt", "T", "R"))
            for pair in ("velo_to_cam", "imu_to_velo")
        )
        self.calibrate(EGO_FROM_IMU @ np.linalg.inv(lidar_from_imu), rectify @ camera_from_lidar, projection)


def find_kitti_odometry(root: Path) -> list[Log]:
    folders = _with_scans(root, "sequences/*/velodyne", "dataset/sequences/*/velodyne", "[0-9][0-9]/velodyne")
    folders += _with_scans(root, "velodyne") if (root / "times.txt").exists() else []
    return [OdometryLog(folder.parent.absolute()) for folder in folders]


class OdometryLog(KittiLog):
    def __init__(self, sequence: Path) -> None:
        super().__init__(sequence.name, sequence / "velodyne", sequence / "image_2")
        self.times = self.rows(read_times(sequence / "times.txt"), sequence / "times.txt", "times")
        projection, rectified_from_lidar = read_calibration(sequence / "calib.txt", "P2", "Tr")
        self.calibrate(NOMINAL_EGO_FROM_LIDAR, rectified_from_lidar, projection)
        poses = sequence.parents[1] / "poses" / f"{sequence.name}.txt"
        self.has_poses = poses.exists()
        if self.has_poses:  # they are camera 0's
            first_from_camera = self.rows(read_poses(poses), poses, "poses")
            self.world_from_ego = (
                self.ego_from_rectified @ first_from_camera @ np.linalg.inv(self.ego_from_rectified)
            )
        else:
            self.split = "test"


def find_kitti_object(root: Path) -> list[Log]:
    """`ImageSets/train.txt` and `val.txt`, as OpenPCDet ships them, divide the training folder."""
    logs: list[Log] = []
    for folder in (
        folder.parent for folder in _with_scans(root, "velodyne", "training/velodyne", "testing/velodyne")
    ):
        if folder == root and not (root / "calib").exists() and not (root / "label_2").exists():
            continue  # only a folder of scans
        lists = [folder.parent / "ImageSets" / f"{split}.txt" for split in ("train", "val")]
        if folder.name == "training" and all(path.exists() for path in lists):
            on_disk = [int(path.stem) for path in folder.glob("velodyne/[0-9]*.bin")]
            listed = {path.stem: _read_list(path) for path in lists}
            logs += [ObjectLog(folder, split, ids) for split, ids in listed.items() if np.isin(ids, on_disk).any()]
        else:
            logs.append(ObjectLog(folder, "test" if folder.name == "testing" else None, None))
    return logs


def _read_list(path: Path) -> Array:
    with reading(path):
        return np.unique([int(word) for word in read_text(path).split()])


class ObjectLog(KittiLog):
    """Unrelated frames, each with its own calibration."""

    has_poses = False

    def __init__(self, folder: Path, split: str | None, listed: Array | None) -> None:
        super().__init__(split or folder.resolve().name, folder / "velodyne", folder / "image_2", listed)
        self._folder, self.split, self.times = folder, split, self.numbers * UNRELATED_S
        calibrated = {path.name for path in folder.glob("calib/*.txt")}
        if lacking := next(
            (name for number in self.numbers if (name := f"{number:06d}.txt") not in calibrated), None
        ):
            raise InputError(f"{folder / 'calib' / lacking}: this frame's calibration is missing")
        self.calibrate(NOMINAL_EGO_FROM_LIDAR, *self._calibration(0))

    def _file(self, kind: str, index: int) -> Path:
        return self._folder / kind / f"{self.numbers[index]:06d}.txt"

    def _calibration(self, index: int) -> tuple[Array, Array]:
        projection, rectify, camera_from_lidar = read_calibration(
            self._file("calib", index), "P2", "R_rect", "Tr_velo_cam"
        )
        return rectify @ camera_from_lidar, projection

    def label_camera(self, index: int) -> Camera:
        (rectified_from_lidar, projection), first = self._calibration(index), super().label_camera(0)
        return colour_camera(
            self.ego_from_lidar @ np.linalg.inv(rectified_from_lidar), projection, (first.height, first.width)
        )

    def labelled(self) -> Array:
        return np.flatnonzero([self._file("label_2", index).exists() for index in range(len(self))])

    def boxes(self, index: int) -> Array | None:
        if not self._file("label_2", index).exists():
            return None
        ego_from_rectified = self.ego_from_lidar @ np.linalg.inv(self._calibration(index)[0])
        return read_labels(self._file("label_2", index), ego_from_rectified, tracking=False).get(
            0, np.zeros(0, BOX)
        )
