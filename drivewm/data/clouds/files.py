"""Reading one point-cloud file, of any kind, as rows of x, y, z and intensity."""

import io
import re
from pathlib import Path

import numpy as np

from drivewm.core.errors import reading
from drivewm.core.extras import require
from drivewm.core.geometry import Array
from drivewm.data.clouds.packing import Packing

LIBRARIES = {".pcd": ("pypcd4",), ".las": ("laspy",), ".laz": ("laspy", "lazrs")}
INTENSITY_NAMES = ("intensity", "scalar_intensity", "intensities", "reflectance", "reflectivity", "remission", "i")
MOST_COLUMNS, MOST_PCD_VALUES = 32, 4096  # for each point
FURTHEST = 1e8


def read_values(path: Path, packing: Packing) -> Array:
    """What the file holds: records with named fields, or plain rows."""
    suffix = path.suffix.lower()
    if suffix not in READERS:
        return packing.read(path)
    for library in LIBRARIES.get(suffix, ()):
        require(library, str(path))
    with reading(path, Exception):  # each library has its own errors
        return READERS[suffix](path)


def column_names(values: Array, intensity_column: int | None) -> list[str] | list[int]:
    """The fields, or the columns, that hold x, y, z and, if there is one, the intensity."""
    if names := {name.lower(): name for name in values.dtype.names or ()}:
        if not {"x", "y", "z"} <= set(names):
            raise ValueError(f"needs the fields x, y and z, and has {', '.join(names)}")
        return [names[name] for name in ("x", "y", "z", *INTENSITY_NAMES) if name in names][:4]
    if values.ndim != 2 or not 3 <= values.shape[1] <= MOST_COLUMNS or values.dtype.kind not in "fiu":
        raise ValueError(f"expected one row of x, y, z and intensity for each point, found shape {values.shape}")
    return [0, 1, 2, intensity_column] if intensity_column and intensity_column < values.shape[1] else [0, 1, 2]


def cloud_of(values: Array, intensity_column: int | None) -> Array:
    """The returns as (N, 4) finite floats, with zero intensity where there is none.

    Doubles stay doubles, since map coordinates need them.
    """
    names = column_names(values, intensity_column)
    columns = [values[name].ravel() if isinstance(name, str) else values[:, name] for name in names]
    cloud = np.zeros((4, len(columns[0])), np.result_type(columns[0], np.float32))
    with np.errstate(over="ignore", invalid="ignore"):
        for row, column in zip(cloud, columns):
            row[:] = column
        # Drivers write a ray with no return as NaN, as the largest float, or as the origin.
        returned = (abs(cloud[:3]) < FURTHEST).all(axis=0) & cloud[:3].any(axis=0) & np.isfinite(cloud[3])
    return (cloud if returned.all() else cloud[:, returned]).T


def written_by_carla(path: Path) -> bool:
    """Whether the file starts as those of CARLA's `save_to_disk` do, for its plain or its semantic LiDAR."""
    if path.suffix.lower() != ".ply":
        return False
    with reading(path), path.open("rb") as file:
        header = b" ".join(file.read(300).split())
    fields = rb"property float32 x property float32 y property float32 z property float32 (I|CosAngle) "
    return bool(re.match(rb"ply format \w+ 1.0 element vertex \d+ " + fields, header))


def _npy(path: Path) -> Array:
    values = np.load(path, allow_pickle=False)
    if values.ndim == 3 and values.dtype.kind == "f":  # by beam and column
        return values.reshape(-1, values.shape[2])
    return values.T if values.ndim == 2 and len(values) <= MOST_COLUMNS < values.shape[1] else values


def _ply(path: Path) -> Array:
    from plyfile import PlyData

    return PlyData.read(str(path), mmap=False)["vertex"].data


def _las(path: Path) -> Array:
    import laspy

    with laspy.open(path) as file:
        expected, points = file.header.point_count, file.read()
    _check_count(len(points), expected)
    return np.rec.fromarrays([*points.xyz.T, points.intensity], names="x,y,z,intensity")


def _pcd(path: Path) -> Array:
    from pypcd4 import PointCloud

    cloud = PointCloud.from_fileobj(io.BytesIO(_plain_pcd(path.read_bytes())))  # type: ignore[arg-type]
    _check_count(cloud.pc_data.size, cloud.points)
    return cloud.pc_data.reshape(-1)


def _plain_pcd(raw: bytes) -> bytes:
    """The same cloud without what PCL allows and pypcd4 does not: empty fields, no COUNT, loose spacing."""
    if not (end := re.search(rb"^DATA[ \t]+(\w+).*\n?", raw, re.MULTILINE)):
        raise ValueError("has no DATA line")
    header = {words[0]: words[1:] for words in map(bytes.split, raw[: end.start()].splitlines()) if words}
    if lacking := [key for key in (b"FIELDS", b"SIZE", b"TYPE", b"WIDTH") if not header.get(key)]:
        raise ValueError(f"has no {lacking[0].decode()} line")
    counts = header.setdefault(b"COUNT", [b"1"] * len(header[b"FIELDS"]))
    if sum(abs(int(count)) for count in counts) > MOST_PCD_VALUES:
        raise ValueError(f"has more than {MOST_PCD_VALUES} values for each point")
    lines = [
        b" ".join([key, *(word for word, count in zip(header[key], counts, strict=True) if int(count))])
        for key in (b"FIELDS", b"SIZE", b"TYPE", b"COUNT")
    ]
    points = int(header.get(b"POINTS", [0])[0]) or int(header[b"WIDTH"][0]) * int(header.get(b"HEIGHT", [1])[0])
    body = raw[end.end() :]
    if end[1] == b"ascii":
        body = b"\n".join(b" ".join(line.split()) for line in body.splitlines())
    return b"\n".join([*lines, b"WIDTH %d" % points, b"POINTS %d" % points, b"DATA " + end[1], body])


def _check_count(found: int, expected: int) -> None:
    if found != expected:
        raise ValueError(f"truncated scan ({found} of {expected} points)")


READERS = {".pcd": _pcd, ".ply": _ply, ".npy": _npy, ".las": _las, ".laz": _las}
SCAN_SUFFIXES = (".bin", *READERS)
