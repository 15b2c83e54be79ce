"""Dash-cam video. A CSV of the same name gives it poses."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from drivewm.core.action import integrate
from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array, interpolate
from drivewm.core.log import Log
from drivewm.core.rig import Camera, Rig
from drivewm.data.captions import describe
from drivewm.data.telemetry import read_telemetry

SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v")
TELEMETRY_SLACK_S = 1.0
DECODE_AHEAD = 30  # frames; further than this, seeking is quicker


def find_videos(root: Path) -> list[Log]:
    paths = [root] if root.is_file() else [*sorted(root.glob("[!.]*")), *sorted(root.glob("[!.]*/[!.]*"))]
    return [VideoLog(path) for path in paths if path.suffix.lower() in SUFFIXES]


class VideoLog(Log):
    def __init__(self, path: Path) -> None:
        import av

        self._path, self.name = path, path.stem
        with reading(path, av.FFmpegError), av.open(str(path)) as container:
            if not container.streams.video:
                raise ValueError("has no video stream")
            stream = container.streams.video[0]
            self._stamps = np.sort(
                [
                    packet.pts
                    for packet in container.demux(stream)
                    if packet.pts is not None and not packet.is_discard
                ]
            )
            if not len(self._stamps):
                raise ValueError("has no frames with timestamps")
            self.times = (self._stamps - self._stamps[0]) * float(stream.time_base or 1)
            self.missing_frames, rate = max(stream.frames - len(self._stamps), 0), float(stream.average_rate or 30)
        height, width, _ = self.image(0, "front").shape
        self.rig = Rig(cameras=(Camera(width=width, height=height),), rate_hz=rate)

        self.world_from_ego, self._actions = np.tile(np.eye(4), (len(self), 1, 1)), np.zeros((0, 2))
        tables = [other for other in path.parent.iterdir() if other.name.lower() == f"{path.stem.lower()}.csv"]
        self.has_poses = bool(tables)
        if tables:
            self._follow(read_telemetry(tables[0]), tables[0])

    def _follow(self, telemetry: Array, source: Path) -> None:
        first, last = telemetry[[0, -1], 0]
        if first > TELEMETRY_SLACK_S or last < self.times[-1] - TELEMETRY_SLACK_S:
            raise InputError(
                f"{source}: its times run from {first:g} to {last:g} s, not from 0 to {self.times[-1]:g} s"
            )
        steps = np.diff(self.times)
        self._actions = interpolate(self.times[:-1] + steps / 2, telemetry[:, 0], telemetry[:, 1:])
        planar = integrate(self._actions, steps)
        self.world_from_ego[1:, :2, :2], self.world_from_ego[1:, :2, 3] = planar[:, :2, :2], planar[:, :2, 2]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reader"}

    def _decode_from(self, index: int) -> Iterator[Any]:
        import av

        with av.open(str(self._path)) as container:
            container.seek(int(self._stamps[index]), stream=container.streams.video[0])
            yield from container.decode(video=0)

    def image(self, index: int, camera: str) -> Array:
        import av

        index = range(len(self._stamps))[index]
        process, last, frames = getattr(self, "_reader", (None, 0, iter(())))
        if (
            process != os.getpid() or not 0 < index - last <= DECODE_AHEAD
        ):  # a forked worker must not share the file
            frames = self._decode_from(index)
        self._reader = os.getpid(), index, frames
        with reading(f"{self._path}, frame {index}", av.FFmpegError):
            frame = next((frame for frame in frames if frame.pts >= self._stamps[index]), None)
            if frame is None:
                raise ValueError("cannot be decoded")
            return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))

    def files(self) -> list[Path]:
        return [self._path]

    def points(self, index: int) -> Array:
        raise InputError(f"{self.name}: has no LiDAR")

    def caption(self, index: int) -> str:
        return describe(self, self._actions, index)
