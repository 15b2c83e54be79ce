"""KITTI's four layouts, read in place."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from drivewm.core.boxes import BOX
from drivewm.core.errors import InputError, reading
from drivewm.core.files import read_text
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.rig import Camera
from drivewm.data.clouds.files import SCAN_SUFFIXES
from drivewm.data.folders import files_in, natural
from drivewm.data.kitti.files import LABEL_FOLDERS, by_frame, find_folder, frame_name
from drivewm.data.kitti.log import EGO_FROM_IMU, NOMINAL_EGO_FROM_LIDAR, KittiLog, colour_camera
from drivewm.data.kitti.text import read_calibration, read_labels, read_oxts, read_poses
from drivewm.data.lidar_log import Trajectory

UNRELATED_S = 1000.0  # between the object set's frames, so that nothing takes them for a sequence
SPLITS = {"testing": "test", "test": "test", "validation": "val", "val": "val"}
TEXT = (".txt",)


def _with_scans(root: Path, *patterns: str) -> list[Path]:
    """The folders that match a pattern and hold a scan."""
    folders = dict.fromkeys(folder for pattern in patterns for folder in sorted(root.glob(pattern)))
    return [folder for folder in folders if files_in(folder, SCAN_SUFFIXES)]


def find_kitti_tracking(root: Path) -> list[Log]:
    folders = _with_scans(root, "velodyne/*/", "training/velodyne/*/", "*/velodyne/*/")
    return [
        TrackingLog(folder.parents[1], folder.name)
        for folder in folders
        if any((folder.parents[1] / name).is_dir() for name in ("calib", "oxts", "label_02"))
    ]


class TrackingLog(KittiLog):
    def __init__(self, split: Path, sequence: str) -> None:
        super().__init__(f"{split.resolve().name}/{sequence}", split, f"velodyne/{sequence}")
        self.split = SPLITS.get(split.name)
        labels, poses = find_folder(split, ("label_02", *LABEL_FOLDERS), TEXT), split / "oxts" / f"{sequence}.txt"
        self._label_file = (labels or split / "label_02") / f"{sequence}.txt"
        projection, rectify, camera_from_lidar, lidar_from_imu = read_calibration(
            split / "calib" / f"{sequence}.txt", f"P{self.camera_number}", "R_rect", "Tr_velo_cam", "Tr_imu_velo"
        )
        self.calibrate(EGO_FROM_IMU @ np.linalg.inv(lidar_from_imu), rectify @ camera_from_lidar, projection)
        if poses.exists():
            self.follow(self.rows(read_oxts(poses), poses, "poses"), lidar_from_imu, "oxts")

    @cached_property
    def _labels(self) -> dict[int, Array] | None:
        return (
            read_labels(self._label_file, self.ego_from_rectified, tracking=True)
            if self._label_file.exists()
            else None
        )

    def boxes(self, index: int) -> Array | None:
        number = self._numbers[self.frames[index]]
        return None if self._labels is None else self._labels.get(number, np.zeros(0, BOX))


def find_kitti_raw(root: Path) -> list[Log]:
    """From the root, a day's folder or one drive's."""
    folders = _with_scans(root, *("*/" * depth + "velodyne_points/data" for depth in range(3)))
    return [RawLog(folder.parents[1].absolute()) for folder in folders]


class RawLog(KittiLog):
    root_from_folder = "../.."

    def __init__(self, drive: Path) -> None:
        super().__init__(drive.name, drive, "velodyne_points/data")
        self.time_by(drive / "velodyne_points/timestamps.txt")
        if fixes := by_frame(drive / "oxts/data", TEXT):
            self.keep(np.array([frame in fixes for frame in self.frames]), drive / "oxts/data", "pose")
        projection, rectify = read_calibration(
            drive.parent / "calib_cam_to_cam.txt", f"P_rect_0{self.camera_number}", "R_rect_00"
        )
        camera_from_lidar, lidar_from_imu = (
            np.matmul(*read_calibration(drive.parent / f"calib_{pair}.txt", "T", "R"))
            for pair in ("velo_to_cam", "imu_to_velo")
        )
        self.calibrate(EGO_FROM_IMU @ np.linalg.inv(lidar_from_imu), rectify @ camera_from_lidar, projection)
        if fixes:
            self.follow(read_oxts(*(fixes[frame] for frame in self.frames)), lidar_from_imu, "oxts")


def find_kitti_odometry(root: Path) -> list[Log]:
    folders = _with_scans(root, "sequences/*/velodyne", "dataset/sequences/*/velodyne", "[0-9][0-9]/velodyne")
    folders += _with_scans(root, "velodyne") if (root / "times.txt").exists() else []
    return [OdometryLog(folder.parent.absolute()) for folder in folders]


class OdometryLog(KittiLog):
    root_from_folder = "../.."

    def __init__(self, sequence: Path) -> None:
        super().__init__(sequence.name, sequence, "velodyne")
        self.time_by(sequence / "times.txt")
        projection, rectified_from_lidar = read_calibration(sequence / "calib.txt", f"P{self.camera_number}", "Tr")
        self.calibrate(NOMINAL_EGO_FROM_LIDAR, rectified_from_lidar, projection)
        # SemanticKITTI keeps them in the second place. Both kinds are camera 0's.
        places = sequence.parent.parent / "poses" / f"{sequence.name}.txt", sequence / "poses.txt"
        if path := next(filter(Path.exists, places), None):
            first_from_camera = self.rows(read_poses(path), path, "poses")
            poses = self.ego_from_rectified @ first_from_camera @ np.linalg.inv(self.ego_from_rectified)
            self.trajectory = Trajectory(poses, "its file of poses")
        else:
            self.split = "test"


def find_kitti_object(root: Path) -> list[Log]:
    """`ImageSets/train.txt` and `val.txt`, as OpenPCDet ships them, divide the training folder."""
    logs: list[Log] = []
    for scans in _with_scans(root, "velodyne", "training/velodyne", "*/velodyne"):
        folder = scans.parent
        if not (folder / "calib").is_dir() and not (folder / "label_2").is_dir():
            continue  # only a folder of scans
        lists = [folder.parent / "ImageSets" / f"{split}.txt" for split in ("train", "val")]
        if folder.name == "training" and all(path.exists() for path in lists):
            on_disk, listed = (
                by_frame(scans, SCAN_SUFFIXES).keys(),
                {path.stem: _read_list(path) for path in lists},
            )
            if not any(on_disk & frames for frames in listed.values()):
                raise InputError(f"{lists[0]}: neither it nor val.txt lists a frame that is in {scans}")
            logs += [ObjectLog(folder, split, frames) for split, frames in listed.items() if on_disk & frames]
        else:
            logs.append(ObjectLog(folder, SPLITS.get(folder.name), None))
    return logs


def _read_list(path: Path) -> list[str]:
    return sorted(set(map(frame_name, read_text(path).split())), key=natural)


class ObjectLog(KittiLog):
    """Unrelated frames, each with its own calibration."""

    def __init__(self, folder: Path, split: str | None, listed: Sequence[str] | None) -> None:
        super().__init__(split or folder.resolve().name, folder, "velodyne", listed)
        self.split, self.trajectory = split, Trajectory(None, "none: its frames are unrelated")
        self._calibrations = by_frame(folder / "calib", TEXT)
        if lacking := next((frame for frame in self.frames if frame not in self._calibrations), None):
            path = folder / "calib" / f"{self._scans[lacking].stem}.txt"
            raise InputError(f"{path}: this frame's calibration is missing")
        labels = find_folder(folder, LABEL_FOLDERS, TEXT)
        self._label_files = by_frame(labels, TEXT) if labels else {}
        if labels:
            self._found["labels"] = labels.name
            if not self._label_files.keys() & self._scans.keys():
                raise InputError(f"{labels}: none of its files has the name of a scan")
        self.calibrate(NOMINAL_EGO_FROM_LIDAR, *self._calibration(0))
        self.times = self.numbers * UNRELATED_S

    def _calibration(self, index: int) -> tuple[Array, Array]:
        projection, rectify, camera_from_lidar = read_calibration(
            self._calibrations[self.frames[index]], f"P{self.camera_number}", "R_rect", "Tr_velo_cam"
        )
        return rectify @ camera_from_lidar, projection

    def camera(self, index: int, name: str) -> Camera:
        rectified_from_lidar, projection = self._calibration(index)
        ego_from_rectified = self.ego_from_lidar @ np.linalg.inv(rectified_from_lidar)
        with reading(self._calibrations[self.frames[index]]):
            return colour_camera(ego_from_rectified, projection, (self._camera.height, self._camera.width))

    def label_camera(self, index: int) -> Camera | None:
        return None if self._found.get("labels") == "label_all" else self.camera(index, "front")

    def labelled(self) -> Array:
        return np.flatnonzero([frame in self._label_files for frame in self.frames])

    def boxes(self, index: int) -> Array | None:
        if not (path := self._label_files.get(self.frames[index])):
            return None
        ego_from_rectified = self.ego_from_lidar @ np.linalg.inv(self._calibration(index)[0])
        return read_labels(path, ego_from_rectified, tracking=False).get(0, np.zeros(0, BOX))
