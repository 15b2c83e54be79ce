"""The Argoverse 2 sensor and lidar sets, read in place."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.boxes import boxes_at
from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array, pose, poses_from_quaternions
from drivewm.core.log import Log
from drivewm.core.rig import Camera, Lidar, Mount, Rig
from drivewm.data.captions import describe
from drivewm.data.clips import log_actions
from drivewm.data.clouds.format import ScanFormat
from drivewm.data.clouds.settings import FormatSettings
from drivewm.data.lidar_log import LidarLog, Trajectory
from drivewm.data.sensors import displaced, in_ego_frame, nearest, read_image, usable

EGO_FROM_AXLE = pose(z=0.35)  # their origin is on the rear axle itself, a wheel's radius up
USUAL_EGO_FROM_LIDAR = EGO_FROM_AXLE @ pose(1.35, 0, 1.64)
POSE_COLUMNS = ("qw", "qx", "qy", "qz", "tx_m", "ty_m", "tz_m")
LABELS = {"regular_vehicle": "car", "bicyclist": "cyclist", "box_truck": "truck"}
MATCH_NS = 60_000_000


def find_argoverse(root: Path) -> list[Log]:
    folders = (folder for depth in range(4) for folder in sorted(root.glob("*/" * depth + "sensors/lidar")))
    return [ArgoverseLog(folder.parents[1].absolute()) for folder in folders if any(folder.glob("*.feather"))]


def _table(path: Path, *columns: str) -> dict[str, Array]:
    from pyarrow import ArrowException, feather  # a slow import that other data sets need not pay for

    with reading(path, ArrowException):
        table = feather.read_table(path, list(columns), use_threads=False)
    return {name: table[name].to_numpy() for name in columns}


def _poses(table: dict[str, Array]) -> Array:
    values = np.stack([table[name] for name in POSE_COLUMNS], axis=1)
    return poses_from_quaternions(values[:, :4], values[:, 4:])


def _stamps(folder: Path, suffix: str) -> Array:
    return np.array(
        sorted(int(path.stem) for path in folder.glob(f"*.{suffix}") if path.stem.isdecimal()), np.int64
    )


def _read_track(path: Path) -> tuple[Array, Array]:
    """The times of the poses in nanoseconds, in order, and `world_from_ego` at each."""
    table = _table(path, "timestamp_ns", *POSE_COLUMNS)
    order = table["timestamp_ns"].argsort()
    return table["timestamp_ns"][order], _poses(table)[order] @ np.linalg.inv(EGO_FROM_AXLE)


def _read_calibration(folder: Path) -> tuple[dict[str, Array], dict[str, Camera]]:
    """Each sensor's `ego_from_sensor`, and the cameras, as far as the folder has them."""
    mounts, cameras = {}, {}
    if (path := folder / "egovehicle_SE3_sensor.feather").exists():
        table = _table(path, "sensor_name", *POSE_COLUMNS)
        mounts = dict(zip(table["sensor_name"], EGO_FROM_AXLE @ _poses(table)))
    if (path := folder / "intrinsics.feather").exists():
        lenses = _table(path, "sensor_name", "fx_px", "cx_px", "cy_px", "width_px", "height_px")
        for name, focal, across, down, width, height in zip(*lenses.values()):
            intrinsics = np.array([[focal, 0, across], [0, focal, down]])
            if name in mounts:
                with reading(path):
                    cameras[name] = Camera.calibrated(name, mounts[name], intrinsics, int(width), int(height))
    return mounts, cameras


class ArgoverseLog(LidarLog):
    scan_format = ScanFormat(FormatSettings(), full_intensity=255, columns="x, y, z, intensity")

    def __init__(self, folder: Path) -> None:
        self._folder, self.name = folder, folder.name
        self.split = folder.parent.name if folder.parent.name in ("train", "val", "test") else None
        path, stamps = folder / "city_SE3_egovehicle.feather", _stamps(folder / "sensors/lidar", "feather")
        track = _read_track(path) if path.exists() else None
        rows = nearest(track[0] if track else stamps, stamps, MATCH_NS / 6)
        self._mounts, lenses = _read_calibration(folder / "calibration")
        shots = {camera.name: _stamps(camera, "jpg") for camera in folder.glob("sensors/cameras/*/")}
        matches = {
            name: nearest(shots[name], stamps, MATCH_NS)
            for name in sorted(shots.keys() & lenses.keys(), key=lambda n: ("front_center" not in n, n))
        }
        kept, cameras = usable(rows >= 0, {name: match >= 0 for name, match in matches.items()})
        if not len(kept):
            raise InputError(f"{path}: has no pose at the time of any sweep")
        self._stamps, self.times = stamps[kept], (stamps[kept] - stamps[0]) / 1e9
        self._shots = {name: shots[name][matches[name][kept]] for name in cameras}
        self._sweeps, self._uncalibrated = len(stamps), sorted(shots.keys() - lenses.keys())
        self._poses_of_shots: dict[str, Array] = {}
        if track:
            self.trajectory = Trajectory(track[1][rows[kept]], path.name)
            self._poses_of_shots = {
                name: track[1][nearest(track[0], times, math.inf)] for name, times in self._shots.items()
            }
        # The sweeps are already in the ego frame, so the LiDAR's mount only describes the rig.
        mount = Mount.from_matrix(self._mounts.get("up_lidar", USUAL_EGO_FROM_LIDAR))
        beams = {"channels": 64, "columns": 1800, "highest": math.radians(25), "lowest": math.radians(-25)}
        lidar = Lidar.model_validate({"mount": mount, "range": 200, **beams})
        self.rig = Rig(lidar=lidar, cameras=tuple(lenses[name] for name in cameras))

    @cached_property
    def _annotations(self) -> dict[str, Array] | None:
        path = self._folder / "annotations.feather"
        columns = ("timestamp_ns", "track_uuid", "category", "length_m", "width_m", "height_m", *POSE_COLUMNS)
        if not path.exists():
            return None
        table = _table(path, *columns)
        boxes = boxes_at(
            EGO_FROM_AXLE @ _poses(table),
            size=np.stack([table[name] for name in columns[3:6]], axis=1),
            label=[LABELS.get(name.lower(), name.lower()) for name in table["category"]],
            track=np.unique(table["track_uuid"], return_inverse=True)[1],
        )
        return {"stamps": table["timestamp_ns"], "boxes": boxes}

    @property
    def missing_frames(self) -> int:  # type: ignore[override]
        labelled = len(np.unique(self._annotations["stamps"])) if self._annotations else 0
        return max(labelled, self._sweeps) - len(self)

    @cached_property
    def _actions(self) -> Array:
        return log_actions(self)

    def files(self) -> list[Path]:
        sensors = self._folder / "sensors"
        images = (
            sensors / "cameras" / name / f"{stamp}.jpg" for name, shots in self._shots.items() for stamp in shots
        )
        return [*(sensors / "lidar" / f"{stamp}.feather" for stamp in self._stamps), *images]

    def points(self, index: int) -> Array:
        path = self._folder / "sensors/lidar" / f"{self._stamps[index]}.feather"
        sweep = np.stack(list(_table(path, "x", "y", "z", "intensity").values()), axis=1, dtype=np.float32)
        return in_ego_frame(self.scan_format.convert(sweep, path), EGO_FROM_AXLE)

    def camera(self, index: int, name: str) -> Camera:
        then = self._poses_of_shots.get(name, self.world_from_ego)[index]
        return displaced(super().camera(index, name), self.world_from_ego[index], then)

    def guesses(self) -> dict[str, Any]:
        found = super().guesses() | {"axes": "x forward, y left, z up"}
        if "up_lidar" not in self._mounts:
            found["calibration"] = "none, so the LiDAR is taken to be in its usual place"
        return found | ({"cameras_without_calibration": self._uncalibrated} if self._uncalibrated else {})

    def image(self, index: int, camera: str) -> Array:
        return read_image(self._folder / "sensors/cameras" / camera / f"{self._shots[camera][index]}.jpg")

    def boxes(self, index: int) -> Array | None:
        labels = self._annotations
        return None if labels is None else labels["boxes"][labels["stamps"] == self._stamps[index]]

    def caption(self, index: int) -> str:
        return describe(self, self._actions, index)
