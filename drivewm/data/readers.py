"""Choosing a reader by looking at the folder."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from drivewm.core.errors import InputError
from drivewm.core.log import Log
from drivewm.data.argoverse import find_argoverse
from drivewm.data.bags.log import find_bags
from drivewm.data.clips import HELD_OUT_SHARE, Span, about_lacking_poses, split
from drivewm.data.dashcam import find_videos
from drivewm.data.kitti.layouts import find_kitti_object, find_kitti_odometry, find_kitti_raw, find_kitti_tracking
from drivewm.data.nuscenes.log import find_nuscenes
from drivewm.data.recording import find_recordings
from drivewm.data.scans import find_scans

# The most particular first: any of them also holds loose scans.
READERS: dict[str, Callable[[Path], list[Log]]] = {
    "drivewm": find_recordings,
    "nuscenes": find_nuscenes,
    "kitti_tracking": find_kitti_tracking,
    "kitti_odometry": find_kitti_odometry,
    "kitti_object": find_kitti_object,
    "kitti_raw": find_kitti_raw,
    "av2": find_argoverse,
    "scans": find_scans,
    "video": find_videos,
    "rosbag": find_bags,
}
type Paths = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class DataSet:
    format: str
    logs: list[Log]


def _listed(paths: Paths) -> list[Path]:
    """One path stands for a list of one."""
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def open_data(path: Paths) -> DataSet:
    """The logs in a file or a folder, or in each of several. The reader is chosen by what is there."""
    if not (found := [_open(root) for root in _listed(path)]):
        raise InputError("no data was given")
    formats = dict.fromkeys(data.format for data in found)
    return DataSet(", ".join(formats), [log for data in found for log in data.logs])


def _open(root: Path) -> DataSet:
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    for name, find in READERS.items():
        if logs := find(root):
            return DataSet(name, logs)
    raise InputError(f"{root}: no logs in a known format ({', '.join(READERS)})")


@dataclass(frozen=True)
class Corpus:
    """One or more data sets, each divided into training and held-out spans."""

    training: list[Span]
    held_out: list[Span]

    @property
    def logs(self) -> list[Log]:
        return list(dict.fromkeys(span.log for span in (*self.training, *self.held_out)))

    @property
    def labelled(self) -> bool:
        return any(len(log.labelled()) for log in self.logs)

    @property
    def road_labelled(self) -> bool:
        return any(log.road(0) is not None for log in self.logs)

    def require(
        self, lidar: bool = False, camera: bool = False, poses: bool = False, advice: bool = False
    ) -> None:
        for log in self.logs:
            if advice and log.advice() is None:
                raise InputError(
                    f"{log.name}: has no route and no expert to learn from; `drivewm collect` records both"
                )
            lacks = {
                "LiDAR": lidar and not log.rig.lidar,
                "camera": camera and not log.rig.cameras,
                "poses": poses and not log.has_poses,
            }
            if lacking := [name for name, absent in lacks.items() if absent]:
                hint = f"; {about_lacking_poses(log)}" if lacking == ["poses"] else ""
                raise InputError(f"{log.name}: has no {' and no '.join(lacking)}, which this needs{hint}")


def open_corpus(paths: Paths, limit: int | None = None) -> Corpus:
    """`limit` keeps that many logs of each data set, but at least one of either part.

    A data set is divided before it is limited, so that no limit turns a training log into a held-out one.
    """
    corpus, listed = Corpus([], []), _listed(paths)
    for number, path in enumerate(listed):
        for other in listed[:number]:
            if path.resolve().is_relative_to(other.resolve()) or other.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{path}: overlaps {other}, so held-out logs could be trained on")
        training, held_out = split(open_data(path).logs)
        if limit and limit < len(training) + len(held_out):
            held_out = held_out[: max(round(HELD_OUT_SHARE * limit), limit - len(training), 1)]
            training = training[: max(limit - len(held_out), 1)]
        corpus.training.extend(training)
        corpus.held_out.extend(held_out)
    return corpus
