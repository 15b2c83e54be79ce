"""A plain folder of .bin, .pcd, .ply or .npy scans. An optional `scans.yaml` says what the files cannot."""

import math
import re
from pathlib import Path

import numpy as np
from pydantic import Field, PositiveFloat

from drivewm.core.errors import InputError, reading
from drivewm.core.extras import require
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.rig import Lidar, Mount, Rig
from drivewm.core.settings import Settings
from drivewm.core.yaml_files import read_yaml
from drivewm.data.sensors import read_floats, standard_points

SUFFIXES = (".bin", ".pcd", ".ply", ".npy")
INTENSITY_NAMES = ("intensity", "scalar_intensity", "reflectance", "reflectivity", "i")
SAMPLED_SCANS = 3
MAX_DEPTH = 3


class ScanSettings(Settings):
    mount: Mount | None = None  # default: x forward, at the height that puts the ground at zero
    columns: int | None = Field(None, ge=3, le=32)  # float32 values for each point of a .bin file
    full_intensity: PositiveFloat | None = None  # default: 1, 255 or 65535, whichever first holds the values
    rate_hz: PositiveFloat = 10.0


def _is_scan(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


def _natural(path: Path) -> list[str]:
    return [part.zfill(24) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name.lower())]


def find_scans(root: Path) -> list[Log]:
    """Each folder that holds scans is a log."""
    if root.is_file():
        return [ScanLog([root], root.parent)] if _is_scan(root) else []
    folders = [
        root,
        *(path for depth in range(1, MAX_DEPTH) for path in sorted(root.glob("/".join(["[!.]*"] * depth)))),
    ]
    groups = (sorted(filter(_is_scan, folder.iterdir()), key=_natural) for folder in folders if folder.is_dir())
    return [ScanLog(paths, root) for paths in groups if paths]


def _fields(path: Path) -> Array:
    if path.suffix.lower() == ".ply":
        from plyfile import PlyData

        return PlyData.read(str(path), mmap=False)["vertex"].data
    if path.suffix.lower() == ".pcd":
        require("pypcd4", str(path))
        from pypcd4 import PointCloud

        cloud = PointCloud.from_path(path)
        if cloud.pc_data.size != cloud.points:
            raise ValueError(f"truncated scan ({cloud.pc_data.size} of {cloud.points} points)")
        return cloud.pc_data.reshape(-1)
    return np.load(path, allow_pickle=False)


def _read_cloud(path: Path, columns: int) -> Array:
    """(N, 4), with zero intensity where the file has none."""
    with reading(path, Exception):  # each library has its own errors
        values = read_floats(path, columns) if path.suffix.lower() == ".bin" else _fields(path)
    if names := {name.lower(): name for name in values.dtype.names or ()}:
        if not {"x", "y", "z"} <= set(names):
            raise InputError(f"{path}: needs the fields x, y and z, and has {', '.join(names)}")
        wanted = ["x", "y", "z", *(name for name in INTENSITY_NAMES if name in names)][:4]
        values = np.stack([values[names[name]].ravel() for name in wanted], axis=1)
    if values.ndim != 2 or not 3 <= values.shape[1] <= 32 or values.dtype.kind not in "fiu":
        raise InputError(
            f"{path}: expected one row of x, y, z and intensity for each point, found shape {values.shape}"
        )
    cloud = np.pad(values[:, :4].astype(np.float32), ((0, 0), (0, max(4 - values.shape[1], 0))))
    return cloud[cloud[:, :3].any(axis=1)]  # many drivers write a ray with no return as the origin


def _height_above_ground(cloud: Array) -> float:
    """The ground is the lowest level at which returns crowd together."""
    heights = cloud[(np.hypot(cloud[:, 0], cloud[:, 1]) < 15) & (abs(cloud[:, 2]) < 5), 2]
    counts, edges = np.histogram(heights, np.arange(-5, 5.01, 0.1))
    level = edges[np.argmax(counts >= counts.max() / 2)]
    return -float(np.median(heights[abs(heights - level - 0.1) <= 0.2])) if len(heights) else 0.0


class ScanLog(Log):
    has_poses = False

    def __init__(self, paths: list[Path], root: Path) -> None:
        self._paths, self.name = paths, paths[0].parent.resolve().name
        settings = ScanSettings()
        if path := next(
            (path for path in (paths[0].with_name("scans.yaml"), root / "scans.yaml") if path.exists()), None
        ):
            with reading(path):
                settings = ScanSettings.model_validate(read_yaml(path) or {})
        self._described = [path] if path else []
        nuscenes = paths[0].name.lower().endswith(".pcd.bin")  # five columns, and x to the right
        self._columns = settings.columns or (5 if nuscenes else 4)
        sample = np.concatenate(
            [_read_cloud(path, self._columns) for path in paths[:: math.ceil(len(paths) / SAMPLED_SCANS)]]
        )
        sample = sample[np.isfinite(sample).all(axis=1)]
        if (sample[:, 3] < 0).sum() > 0.05 * len(sample):
            raise InputError(
                f"{paths[0]}: its fourth column is not an intensity; set `columns:` in a scans.yaml beside it"
            )
        brightest = sample[:, 3].max(initial=0)
        self._full_intensity = settings.full_intensity or (
            1 if brightest <= 1 else 255 if brightest <= 255 else 65535
        )
        mount = settings.mount or Mount(z=round(_height_above_ground(sample), 2), yaw=-math.pi / 2 * nuscenes)
        self.rig, self._ego_from_lidar = (
            Rig(lidar=Lidar(mount=mount), rate_hz=settings.rate_hz),
            mount.ego_from_sensor,
        )
        self.times = np.arange(len(paths)) / settings.rate_hz
        self.world_from_ego = np.broadcast_to(np.eye(4), (len(paths), 4, 4))

    def files(self) -> list[Path]:
        return [*self._paths, *self._described]

    def points(self, index: int) -> Array:
        return standard_points(
            _read_cloud(self._paths[index], self._columns), self._ego_from_lidar, self._full_intensity
        )

    def image(self, index: int, camera: str) -> Array:
        raise InputError(f"{self.name}: has no camera")
