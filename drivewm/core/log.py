"""The protocol that every data set and recording is read through."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from drivewm.core.frame import Course, Frame
from drivewm.core.geometry import Array
from drivewm.core.rig import Camera, Rig
from drivewm.core.route import Route


class Situation(NamedTuple):
    """What a caption says, as fixed words. Each is empty where it is unknown."""

    condition: str = ""
    time_of_day: str = ""
    event: str = ""

    @property
    def weather(self) -> tuple[str, str]:
        return self.condition, self.time_of_day


class Log(Protocol):
    """Frames in time order. Poses are at hand; sensor data is read when asked for."""

    name: str
    rig: Rig
    times: Array  # (N,) seconds
    world_from_ego: Array  # (N, 4, 4) float64
    missing_frames: int = 0  # listed by the data set, but not on disk
    has_poses: bool = True  # if not, they are all the identity
    split: str | None = None  # "train", "val" or "test", where the data set says

    def points(self, index: int) -> Array: ...

    def image(self, index: int, camera: str) -> Array: ...

    def files(self) -> Iterable[Path]:
        """Those that its sensor readings come from. With its rig, poses, labels and captions, they identify it."""
        ...

    def camera(self, index: int, name: str) -> Camera:
        """The camera that took this frame's picture, where it was at that moment, in this frame's ego frame.

        It differs from the rig's where cameras fire at other moments than the LiDAR, as in nuScenes.
        """
        return {camera.name: camera for camera in self.rig.cameras}[name]

    def guesses(self) -> dict[str, Any]:
        """How the reader took what the files leave open, for `drivewm inspect` to show."""
        return {}

    def boxes(self, index: int) -> Array | None:
        """BOX records, or None where the frame has no labels."""
        return None

    def road(self, index: int) -> Array | None:
        """ROAD records, or None where the frame has no such labels."""
        return None

    def situation(self, index: int) -> Situation:
        return Situation()

    def advice(self) -> tuple[Route, Array] | None:
        """The route, and an ADVICE record for each frame, where an expert was watching."""
        return None

    def course(self, index: int) -> Course | None:
        advised = self.advice()
        return advised and Course(advised[0], *advised[1][index].item()[: len(Course._fields) - 1])

    def events(self) -> list[tuple[float, str]]:
        """The time and the kind of each hazard, mistake and infraction, where a referee was watching."""
        return []

    def failures(self) -> Array:
        """(N,) bool: the frames that led up to an infraction, or where the expert would have driven otherwise."""
        return np.zeros(len(self), bool)

    def labelled(self) -> Array:
        """The indices of the frames that have labels."""
        return np.flatnonzero([self.boxes(index) is not None for index in range(len(self))])

    def label_camera(self, index: int) -> Camera | None:
        """The camera whose view the labels are confined to, as in KITTI."""
        return None

    def caption(self, index: int) -> str:
        return ""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: int) -> Frame:
        return Frame(
            time=float(self.times[index]),
            world_from_ego=self.world_from_ego[index],
            points=self.points(index) if self.rig.lidar else None,
            images={camera.name: self.image(index, camera.name) for camera in self.rig.cameras},
            boxes=self.boxes(index),
            road=self.road(index),
            caption=self.caption(index),
            course=self.course(index),
            cameras={camera.name: self.camera(index, camera.name) for camera in self.rig.cameras},
        )
