"""drivewm's own log format: one folder for each recorded episode. See docs/formats.md."""

import shutil
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from drivewm.core.advice import FORESIGHT_S, ROUTE_POINT
from drivewm.core.boxes import BOX
from drivewm.core.errors import InputError, reading
from drivewm.core.files import check_version, read_json, write_json
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.core.log import Log, Situation
from drivewm.core.rig import Rig
from drivewm.core.route import Route
from drivewm.core.settings import Settings
from drivewm.data.sensors import read_image

FORMAT, VERSION = "drivewm-log", 1
HEADER = "recording.json"
INT16_MAX = 32767
DEPTH_UNIT = 0.01  # metres; zero stands for the sky
LEAD_UP_S = 5.0
TOO_FAST = 2.0  # m/s above the expert's wish, and not slowing
FRAME = np.dtype([("time", "f8"), ("world_from_ego", "f8", (4, 4)), ("boxes_end", "i8")])


class Header(Settings):
    format: str = FORMAT
    version: int = VERSION
    rig: Rig
    point_unit: float
    captions: tuple[str, ...]
    situations: tuple[Situation, ...] = ()
    episode: dict[str, Any]  # how the simulator made it: scenario, events and so on


def _point_units(unit: float) -> Array:
    return np.array([unit, unit, unit, 1 / INT16_MAX], dtype=np.float32)


class Recorder:
    """Streams frames to disk. The log appears under its name only when `finish` has run."""

    def __init__(self, folder: Path, rig: Rig) -> None:
        self._folder, self._rig = folder, rig
        self._scratch = folder.with_name(f".partial-{folder.name}")
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(parents=True)
        reach = rig.lidar.range + np.linalg.norm(rig.lidar.mount.ego_from_sensor[:3, 3]) if rig.lidar else 0
        self._point_unit = float(reach + 1) / INT16_MAX
        self._frames: list[tuple[float, Array, int]] = []
        self._boxes: list[Array] = []
        self._box_count = 0

    def add(self, frame: Frame) -> None:
        if frame.points is not None:
            points = np.rint(frame.points / _point_units(self._point_unit)).clip(-INT16_MAX, INT16_MAX)
            np.save(self._next_file("lidar", "npy"), points.astype("<i2"))
        if frame.road is not None:
            np.save(self._next_file("road", "npy"), frame.road)
        depths = {
            name: np.where(depth < 65535 * DEPTH_UNIT, np.rint(depth / DEPTH_UNIT), 0).astype(np.uint16)
            for name, depth in frame.depths.items()
        }
        for kind, pictures in (("rgb", frame.images), ("depth", depths), ("semantics", frame.semantics)):
            for camera, picture in pictures.items():
                Image.fromarray(picture).save(self._next_file(f"{kind}/{camera}", "png"), compress_level=1)
        self._boxes.append(np.zeros(0, BOX) if frame.boxes is None else frame.boxes)
        self._box_count += len(self._boxes[-1])
        self._frames.append((frame.time, frame.world_from_ego, self._box_count))

    def _next_file(self, stream: str, suffix: str) -> Path:
        if not self._frames:
            (self._scratch / stream).mkdir(parents=True)
        return self._scratch / stream / f"{len(self._frames):06d}.{suffix}"

    def add_advice(self, route: Route, advice: Array) -> None:
        points = np.zeros(len(route.points), ROUTE_POINT)
        points["point"], points["speed_limit"], points["command"] = route.points, route.speed_limit, route.commands
        np.save(self._scratch / "route.npy", points)
        np.save(self._scratch / "advice.npy", advice)

    def finish(
        self, captions: list[str], situations: list[Situation], controls: Array, episode: dict[str, Any]
    ) -> None:
        np.save(self._scratch / "frames.npy", np.array(self._frames, dtype=FRAME))
        np.save(self._scratch / "boxes.npy", np.concatenate(self._boxes))
        np.save(self._scratch / "controls.npy", controls)
        header = Header(
            rig=self._rig,
            point_unit=self._point_unit,
            captions=tuple(captions),
            situations=tuple(situations),
            episode=episode,
        )
        write_json(self._scratch / HEADER, header.model_dump(mode="json"))
        self._scratch.rename(self._folder)


def find_recordings(root: Path) -> list[Log]:
    """The log at `root`, or the logs directly inside it."""
    headers = [*root.glob(HEADER), *sorted(root.glob(f"[!.]*/{HEADER}"))]
    return [Recording(header.parent) for header in headers]


class Recording(Log):
    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.resolve().name
        values = read_json(folder / HEADER)
        check_version(folder / HEADER, values, FORMAT, VERSION)
        with reading(folder / HEADER):
            self.header = Header.model_validate(values)
        frames = self._array("frames.npy")
        if frames.dtype != FRAME or not 0 < len(frames) == len(self.header.captions):
            raise InputError(f"{folder / 'frames.npy'}: does not list the frames of {HEADER}")
        self.rig = self.header.rig
        self.times, self.world_from_ego = frames["time"], frames["world_from_ego"]
        self._box_bounds = np.concatenate([[0], frames["boxes_end"]])

    def _array(self, name: str) -> Array:
        with reading(self.folder / name):
            return np.load(self.folder / name, allow_pickle=False)

    def _picture(self, kind: str, camera: str, index: int) -> Array:
        path = self.folder / kind / camera / f"{index:06d}.png"
        with reading(path), Image.open(path) as picture:
            return np.array(picture)

    @cached_property
    def controls(self) -> Array:
        """(ticks, 3) throttle, brake and steer, from the start of the episode."""
        return self._array("controls.npy")

    def files(self) -> list[Path]:
        return sorted(
            [*self.folder.glob(HEADER), *self.folder.rglob("[!.]*.npy"), *self.folder.glob("rgb/*/[!.]*.png")]
        )

    def points(self, index: int) -> Array:
        return self._array(f"lidar/{index:06d}.npy") * _point_units(self.header.point_unit)

    def image(self, index: int, camera: str) -> Array:
        return read_image(self.folder / "rgb" / camera / f"{index:06d}.png")

    def depth(self, index: int, camera: str) -> Array:
        stored = self._picture("depth", camera, index)
        return np.where(stored > 0, stored * DEPTH_UNIT, np.inf).astype(np.float32)

    def boxes(self, index: int) -> Array:
        return _boxes_of(self)[self._box_bounds[index] : self._box_bounds[index + 1]]

    def labelled(self) -> Array:
        return np.arange(len(self))

    def road(self, index: int) -> Array | None:
        return self._array(f"road/{index:06d}.npy") if (self.folder / "road").is_dir() else None

    def advice(self) -> tuple[Route, Array] | None:
        return self._advice

    @cached_property
    def _advice(self) -> tuple[Route, Array] | None:
        if not (self.folder / "advice.npy").exists():
            return None
        points = self._array("route.npy")
        return Route(points["point"], points["speed_limit"], points["command"]), self._array("advice.npy")

    def events(self) -> list[tuple[float, str]]:
        return [(event["time"], event["kind"]) for event in self.header.episode.get("events", [])]

    def failures(self) -> Array:
        until = np.array(self.header.episode.get("infractions", []))[:, None] - self.times
        failing = ((until >= 0) & (until < LEAD_UP_S)).any(0)
        if advised := self.advice():
            speeds, wanted = advised[1]["speed"], advised[1]["wanted_speed"]
            later = np.interp(self.times + FORESIGHT_S, self.times, speeds, right=0)
            failing |= (later > wanted + TOO_FAST) & (later >= speeds)
        return failing

    def situation(self, index: int) -> Situation:
        return self.header.situations[index] if self.header.situations else Situation()

    def caption(self, index: int) -> str:
        return self.header.captions[index]

    def __getitem__(self, index: int) -> Frame:
        index = range(len(self))[index]
        cameras = self.rig.cameras
        return replace(
            super().__getitem__(index),
            depths={camera.name: self.depth(index, camera.name) for camera in cameras if camera.depth},
            semantics={c.name: self._picture("semantics", c.name, index) for c in cameras if c.semantics},
        )


@lru_cache(maxsize=256)  # all logs' boxes would not fit in memory
def _boxes_of(log: Recording) -> Array:
    return log._array("boxes.npy")
