"""Dash-cam video. A CSV of the same name gives it poses, and a `video.yaml` says what the file cannot."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveFloat

from drivewm.core.action import integrate
from drivewm.core.errors import InputError
from drivewm.core.geometry import Array, interpolate
from drivewm.core.log import Log
from drivewm.core.rig import Camera, Mount, Rig
from drivewm.core.settings import Settings
from drivewm.data.captions import describe
from drivewm.data.folders import files_in, nearest_settings
from drivewm.data.sensors import rate_of
from drivewm.data.telemetry import UNITS, Telemetry
from drivewm.data.video import Video

SUFFIXES = (
    *(".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".flv"),
    *(".3gp", ".h264", ".264", ".hevc", ".h265", ".265"),
)
SETTINGS_FILE = "video.yaml"
TELEMETRY_SLACK_S = 1.0
LONGEST_DROPOUT_S = 5.0
USUAL_RATE_HZ = 30.0


class VideoSettings(Settings):
    rate_hz: PositiveFloat | None = None  # default: the file's own times
    fov: float = Field(Camera().fov, gt=0, lt=math.pi)  # horizontal
    mount: Mount = Camera().mount


def find_videos(root: Path) -> list[Log]:
    if root.is_file():
        return [VideoLog(root, root.parent)] if root.suffix.lower() in SUFFIXES else []
    folders = (root, *sorted(root.glob("[!.]*/")))
    return [VideoLog(path, root) for folder in folders for path in sorted(files_in(folder, SUFFIXES))]


class VideoLog(Log):
    def __init__(self, path: Path, root: Path) -> None:
        self._video, self.name = Video(path), path.stem
        settings, _ = nearest_settings(VideoSettings, SETTINGS_FILE, path.parent, root)
        rate = self._set_times(settings.rate_hz)
        height, width, _ = self._video[0].shape
        camera = Camera(width=width, height=height, fov=settings.fov, mount=settings.mount)
        self.rig = Rig(cameras=(camera,), rate_hz=rate)
        self._guesses: dict[str, Any] = {
            "rate_hz": rate,
            "field_of_view_deg": round(math.degrees(camera.fov), 1),
            "sensor_height_m": camera.mount.z,
            "poses": "none: no CSV has the video's name",
        }
        self.world_from_ego, self._actions = np.tile(np.eye(4), (len(self), 1, 1)), np.zeros((0, 2))
        tables = [other for other in path.parent.iterdir() if other.name.lower() == f"{path.stem.lower()}.csv"]
        self.has_poses = bool(tables)
        if tables:
            self._follow(Telemetry.read(tables[0]), tables[0])

    def _set_times(self, given_rate_hz: float | None) -> float:
        """Returns the frame rate."""
        video, stated = self._video, self._video.stated_rate_hz
        if given_rate_hz or video.times is None:
            if not (rate := given_rate_hz or stated):
                raise InputError(
                    f"{video.path}: states no frame rate; set `rate_hz:` in a {SETTINGS_FILE} beside it"
                )
            self.times = np.arange(len(video)) / rate
            return rate
        self.times, measured = video.times, rate_of(video.times, stated or USUAL_RATE_HZ)
        rate = stated if stated and stated < 1.5 * measured else measured  # an AVI may count empty slots as frames
        self.missing_frames = max(round(video.stated_frames * rate / (stated or rate)) - video.stored_frames, 0)
        return rate

    def _time_unit(self, telemetry: Telemetry, source: Path) -> str:
        """What the times count, where the header does not say: seconds, unless they run far past the video."""
        times, duration = telemetry.rows[:, 0], max(self.times[-1], 1 / self.rig.rate_hz)
        step = np.median(np.diff(times)) if len(times) > 1 else 0
        for unit in ("ms", "us", "ns"):
            if step >= 1 and 0.8 < times[-1] * UNITS["time"][unit] / duration < 1.25:
                return unit
        sparse = step > 1 and times[-1] > 20 * max(duration, 1)
        frame_numbers = (
            abs(times[-1] - len(self)) <= 1 and times[-1] > 2 * duration and len(times) >= len(self) / 2
        )
        if times[0] <= TELEMETRY_SLACK_S and (sparse or frame_numbers):
            raise InputError(
                f"{source}: its times run to {times[-1]:g}, and the video to {duration:g} s; "
                "name their unit in the header, as in `time (s)` or `time (ms)`"
            )
        return "s"

    def _follow(self, telemetry: Telemetry, source: Path) -> None:
        units, times = dict(telemetry.units), telemetry.rows[:, 0]
        if not units["time"]:
            units["time"] = self._time_unit(telemetry, source)
            times = times * UNITS["time"][units["time"]]
        if times[0] > TELEMETRY_SLACK_S or times[-1] < self.times[-1] - TELEMETRY_SLACK_S:
            raise InputError(
                f"{source}: its times run from {times[0]:g} to {times[-1]:g} s, not from 0 to {self.times[-1]:g} s"
            )
        for start, end, dropped in zip(times, times[1:], telemetry.dropped_after):
            if dropped > 1 and min(end, self.times[-1]) - max(start, 0) > LONGEST_DROPOUT_S:
                raise InputError(
                    f"{source}: every sample from {start:g} to {end:g} s is dropped, too long to bridge; "
                    "fill them in, or cut the video there"
                )
        steps = np.diff(self.times)
        self._actions = interpolate(self.times[:-1] + steps / 2, times, telemetry.rows[:, 1:])
        planar = integrate(self._actions, steps)
        self.world_from_ego[1:, :2, :2], self.world_from_ego[1:, :2, 3] = planar[:, :2, :2], planar[:, :2, 2]
        self._guesses |= {
            "poses": "telemetry",
            "time_unit": units["time"],
            "speed_unit": units["speed"] or "m/s",
            "dropped_samples": telemetry.dropped,
        }

    def image(self, index: int, camera: str) -> Array:
        return self._video[index]

    def files(self) -> list[Path]:
        return [self._video.path]

    def points(self, index: int) -> Array:
        raise InputError(f"{self.name}: has no LiDAR")

    def caption(self, index: int) -> str:
        return describe(self, self._actions, index)

    def guesses(self) -> dict[str, Any]:
        return self._guesses
