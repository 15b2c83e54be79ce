"""nuScenes, read in place. A scene is a log, and each LiDAR sweep is a frame. Only keyframes have labels."""

import math
import re
from bisect import bisect_left, bisect_right
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.boxes import boxes_at
from drivewm.core.errors import InputError, reading
from drivewm.core.files import read_json
from drivewm.core.geometry import Array, poses_from_quaternions
from drivewm.core.log import Log
from drivewm.core.rig import Camera, Lidar, Mount, Rig
from drivewm.data.captions import describe
from drivewm.data.clips import log_actions
from drivewm.data.clouds.format import ScanFormat
from drivewm.data.lidar_log import LidarLog, Trajectory
from drivewm.data.nuscenes.index import Index
from drivewm.data.nuscenes.names import official_split
from drivewm.data.sensors import displaced, in_ego_frame, nearest, read_image, usable

MATCH_US = 100_000  # cameras run at 12 Hz, out of step with the LiDAR
LONGEST_DESCRIPTION = 20  # words


def find_nuscenes(root: Path) -> list[Log]:
    """Every version folder, or the one that `root` is. A scene that several hold comes from the largest."""
    versions = {
        path.parent.absolute()
        for name in ("scene", "sample_data")
        for pattern in ("", "*/")
        for path in root.glob(f"{pattern}{name}.json")
    }
    indices = []
    for version in sorted(versions):
        with reading(version / "sample_data.json"):
            indices.append(Index(version))
    logs: dict[str, Log] = {}
    for index in sorted(indices, key=lambda index: -len(index.shots)):
        custom = index.version / "splits.json"
        with reading(custom, AttributeError, TypeError):
            splits = {
                scene: name
                for name, scenes in (read_json(custom) if custom.exists() else {}).items()
                for scene in scenes
            }
        for number, scene in enumerate(index.tables["scenes"]):
            if scene["name"] not in logs and index.on_disk[index.rows(number, 0)].any():
                split = (
                    official_split(index.version.name, scene["name"])
                    or splits.get(scene["name"], "").rpartition("_")[2]
                )
                logs[scene["name"]] = NuScenesLog(
                    index, number, split if split in ("train", "val", "test") else None
                )
    if indices and not logs:
        scans = np.flatnonzero(indices[0].shots["channel"] == 0)
        example = f", such as {indices[0].path(scans[0])}" if len(scans) else ""
        raise InputError(f"{root}: has nuScenes' tables, but none of their LiDAR files{example}")
    return [logs[name] for name in sorted(logs)]


def _pose(record: Any) -> Array:
    return poses_from_quaternions(np.asarray(record["rotation"]), np.asarray(record["translation"]))


class NuScenesLog(LidarLog):
    def __init__(self, index: Index, number: int, split: str | None) -> None:
        self.index, self._number, self.split = index, number, split
        self.name, self.description = (index.tables["scenes"][number][key] for key in ("name", "description"))
        scans, stamps, images = index.rows(number, 0), index.shots["time"], {}
        for channel, name in enumerate(index.tables["channels"][1:], 1):
            rows = index.rows(number, channel)
            rows = rows[index.on_disk[rows]]
            images[re.sub(r"^cam(era)?_", "", name.lower())] = np.append(rows, -1)[
                nearest(stamps[rows], stamps[scans], MATCH_US)
            ]
        kept, cameras = usable(index.on_disk[scans], {name: rows >= 0 for name, rows in images.items()})
        if not len(kept):
            kept, cameras = usable(index.on_disk[scans], {})
        self.rows, self._images = scans[kept], {name: images[name][kept] for name in cameras}
        self.times, self.missing_frames = (stamps[self.rows] - stamps[scans[0]]) / 1e6, len(scans) - len(kept)
        self._rate_hz = round(1e6 / np.median(np.diff(stamps[scans])), 1) if len(scans) > 1 else 20.0

    def _calibration(self, row: int) -> dict[str, Any]:
        return self.index.tables["calibrations"][self.index.shots["calibration"][row]]

    @cached_property
    def trajectory(self) -> Trajectory:
        return Trajectory(_pose(self.index.shots[self.rows]), "ego_pose.json")

    @property
    def scan_format(self) -> ScanFormat:  # type: ignore[override]
        return self.index.scan_format

    @cached_property
    def rig(self) -> Rig:  # type: ignore[override]
        cameras = []
        with reading(self.index.version / "calibrated_sensor.json", IndexError):
            for name, rows in self._images.items():
                lens, size = self._calibration(rows[0]), self.index.shots["size"][rows[0]].tolist()
                size = size if all(size) else self.image(0, name).shape[1::-1]
                cameras.append(Camera.calibrated(name, _pose(lens), np.array(lens["camera_intrinsic"]), *size))
            mount = Mount.from_matrix(_pose(self._calibration(self.rows[0])))
        lidar = Lidar(
            mount=mount,
            channels=32,
            columns=1084,
            highest=math.radians(10.67),
            lowest=math.radians(-30.67),
            range=100,
        )
        return Rig(lidar=lidar, cameras=tuple(cameras), rate_hz=self._rate_hz)

    def can_bus(self, message: str) -> dict[str, Array] | None:
        """One of the CAN expansion's messages, such as "pose", by field. "time" is on this log's clock."""
        path = self.index.root / "can_bus" / f"{self.name}_{message}.json"
        if not path.exists() or not (rows := read_json(path)):
            return None
        with reading(path, KeyError, TypeError):
            fields = {name: np.array([row[name] for row in rows]) for name in rows[0]}
            return fields | {
                "time": (fields["utime"] - self.index.shots["time"][self.rows[0]]) / 1e6 + self.times[0]
            }

    @cached_property
    def actions(self) -> Array:
        """Speed and curvature after each frame: measured on the CAN bus, or else from the poses."""
        if (bus := self.can_bus("pose")) is None:
            return log_actions(self)
        speed, turning = (
            np.interp(self.times, bus["time"], values) for values in (bus["vel"][:, 0], bus["rotation_rate"][:, 2])
        )
        return np.stack([speed, turning / speed.clip(1.0)], axis=1)

    def files(self) -> list[Path]:
        rows = np.concatenate([self.rows, *self._images.values()]).tolist()
        return [*map(self.index.path, rows), *self.index.described]

    def points(self, index: int) -> Array:
        row = self.rows[index]
        return in_ego_frame(self.scan_format.read(self.index.path(row)), _pose(self._calibration(row)))

    def image(self, index: int, camera: str) -> Array:
        return read_image(self.index.path(self._images[camera][index]))

    def camera(self, index: int, name: str) -> Camera:
        camera, shot = super().camera(index, name), self.index.shots[self._images[name][index]]
        return displaced(camera, self.world_from_ego[index], _pose(shot)) if shot["rotation"].any() else camera

    def guesses(self) -> dict[str, Any]:
        return super().guesses() | {"lidar": self.index.tables["channels"][0]}

    def samples(self) -> dict[int, str]:
        """The sample token of each keyframe, by index."""
        shots = self.index.shots[self.rows]
        tokens = self.index.samples[shots["sample"]]
        return {index: tokens[index].decode() for index in np.flatnonzero(shots["key"]).tolist()}

    def all_samples(self) -> list[str]:
        """Also of the keyframes that are not on disk."""
        numbers = self.index.shots["sample"][self.index.rows(self._number, 0)]
        return [token.decode() for token in np.unique(self.index.samples[numbers])]

    def labelled(self) -> Array:
        return np.flatnonzero(self.index.shots["key"][self.rows] & bool(len(self.index.labels)))

    def boxes(self, index: int) -> Array | None:
        shot, labels = self.index.shots[self.rows[index]], self.index.labels
        if not shot["key"] or not len(labels):
            return None
        # numpy's own search would first copy the whole column.
        found = labels[
            bisect_left(labels["sample"], shot["sample"]) : bisect_right(labels["sample"], shot["sample"])
        ]
        poses = np.linalg.inv(self.world_from_ego[index]) @ _pose(found)
        return boxes_at(poses, size=found["size"], label=found["label"], track=found["instance"])

    def caption(self, index: int) -> str:
        return describe(self, self.actions, index, " ".join(self.description.split()[:LONGEST_DESCRIPTION]))
