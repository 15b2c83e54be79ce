"""KITTI's text files: calibration, OXTS poses and labels."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.frame import BOX
from drivewm.core.geometry import Array, pose

EARTH_RADIUS = 6378137.0
# The tracking set and the others spell the same matrices differently.
ALIASES = {"r0_rect": "r_rect", "tr_velo_to_cam": "tr_velo_cam", "tr_imu_to_velo": "tr_imu_velo"}


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """The fields of each line that has any, with the line's name for messages."""
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    for number, line in enumerate(lines, 1):
        if fields := line.split():
            yield f"{path}, line {number}", fields


def _numbers(place: str, fields: list[str], counts: tuple[int, ...]) -> Array:
    if len(fields) not in counts:
        expected = " or ".join(map(str, counts))
        raise InputError(f"{place}: expected {expected} numbers separated by spaces, found {len(fields)}")
    with reading(place):
        values = np.array([float(field) for field in fields])
    if not np.isfinite(values).all():
        raise InputError(f"{place}: a value is not finite")
    return values


def read_calibration(path: Path, *names: str) -> list[Array]:
    """The named matrices, each padded to 4x4."""
    found = {}
    for place, (key, *fields) in _rows(path):
        key = key.rstrip(":").lower()
        found[ALIASES.get(key, key)] = place, fields
    matrices = []
    for name in names:
        if name.lower() not in found:
            raise InputError(f"{path}: no line starts with {name} and a space")
        place, fields = found[name.lower()]
        values = _numbers(place, fields, (9, 12)).reshape(3, -1)
        if abs(np.linalg.det(values[:, :3])) < 1e-6:
            raise InputError(f"{place}: {name} cannot be inverted")
        matrices.append(np.eye(4))
        matrices[-1][:3, : values.shape[1]] = values
    return matrices


def read_oxts(path: Path) -> Array:
    """(N, 4, 4) `world_from_imu`: east, north, up, with the origin at the first fix."""
    fixes = [_numbers(place, fields, (30,))[:6] for place, fields in _rows(path)]
    if not fixes:
        raise InputError(f"{path}: no poses")
    latitude, longitude, altitude, roll, pitch, yaw = np.array(fixes).T
    if (abs(latitude) >= 90).any():
        raise InputError(f"{path}: a latitude is not between -90 and 90")
    radius = EARTH_RADIUS * math.cos(math.radians(latitude[0]))  # Mercator, true to scale at the start
    east = radius * np.radians(longitude)
    north = radius * np.log(np.tan(np.radians(90 + latitude) / 2))
    rows = zip(east - east[0], north - north[0], altitude - altitude[0], roll, pitch, yaw)
    return np.stack([pose(*row) for row in rows])


def read_tracking_labels(path: Path, ego_from_rectified: Array) -> dict[int, Array]:
    """BOX records by frame number, without the DontCare regions."""
    frames = defaultdict(list)
    for place, fields in _rows(path):
        if len(fields) not in (17, 18):
            raise InputError(f"{place}: expected 17 fields separated by spaces, found {len(fields)}")
        label = fields[2].lower()
        if label == "dontcare":
            continue
        frame, track, height, width, length, x, y, z, turn = _numbers(place, fields[:2] + fields[10:17], (9,))
        if max(abs(frame), abs(track)) >= 2**31:
            raise InputError(f"{place}: the frame or track number is too large")
        # Labels give the bottom centre, in camera axes: x right, y down, z forward.
        centre = ego_from_rectified @ (x, y - height / 2, z, 1)
        ahead = ego_from_rectified @ (math.cos(turn), 0, -math.sin(turn), 0)
        yaw = math.atan2(ahead[1], ahead[0])
        frames[int(frame)].append((centre[:3], (length, width, height), yaw, label.encode(), int(track)))
    return {frame: np.array(boxes, dtype=BOX) for frame, boxes in frames.items()}
