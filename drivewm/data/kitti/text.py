"""KITTI's text files: calibration, OXTS poses and labels."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drivewm.core.boxes import make_boxes
from drivewm.core.errors import InputError, reading
from drivewm.core.files import read_text
from drivewm.core.geometry import Array, pose

EARTH_RADIUS = 6378137.0
LARGEST = 1e9
# Easy, moderate and hard: least height in pixels, most occlusion, most truncation.
DIFFICULTIES = ((40, 0, 0.15), (25, 1, 0.3), (25, 2, 0.5))
# The tracking set, the other sets and Waymo's converters spell the same matrices differently.
ALIASES = {
    "r0_rect": "r_rect",
    "tr_velo_to_cam": "tr_velo_cam",
    "tr_velo_to_cam_0": "tr_velo_cam",
    "tr_imu_to_velo": "tr_imu_velo",
}


class _Place(NamedTuple):
    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}"


def _rows(path: Path) -> Iterator[tuple[_Place, list[str]]]:
    """The fields of each line that has any, with its place for messages."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if fields := line.split():
            yield _Place(path, number), fields


def _numbers(place: _Place, fields: list[str], counts: tuple[int, ...]) -> Array:
    if len(fields) not in counts:
        expected = " or ".join(map(str, counts))
        raise InputError(f"{place}: expected {expected} numbers separated by spaces, found {len(fields)}")
    with reading(place):
        values = np.array([float(field) for field in fields])
    if not (abs(values) < LARGEST).all():
        raise InputError(f"{place}: a value is {'too large' if np.isfinite(values).all() else 'not finite'}")
    return values


def read_calibration(path: Path, *names: str) -> list[Array]:
    """The named matrices, each padded to 4x4. Three numbers are a translation."""
    found = {}
    for place, (key, *fields) in _rows(path):
        key = key.rstrip(":").lower()
        found[ALIASES.get(key, key)] = place, fields
    matrices = []
    for name in names:
        if name.lower() not in found:
            raise InputError(f"{path}: no line starts with {name} and a space")
        place, fields = found[name.lower()]
        values = _numbers(place, fields, (3,) if name == "T" else (9, 12))
        matrices.append(pose(*values) if name == "T" else _padded(values, place))
    return matrices


def _padded(values: Array, place: _Place) -> Array:
    matrix = np.eye(4)
    matrix[:3, : len(values) // 3] = values.reshape(3, -1)
    if abs(np.linalg.det(matrix)) < 1e-6:
        raise InputError(f"{place}: this matrix cannot be inverted")
    return matrix


def read_poses(path: Path) -> Array:
    """(N, 4, 4), from twelve numbers a line."""
    return np.reshape(
        [_padded(_numbers(place, fields, (12,)), place) for place, fields in _rows(path)], (-1, 4, 4)
    )


def read_times(path: Path, first_scan: int = 0) -> Array:
    """Seconds since the first time, for each frame number. A line holds either seconds, or a date and a time.

    A dropped scan leaves a blank line, and gets NaN. Editors leave blank lines too, so one counts only where the
    times around it leave room for a scan, or at the top if no scan before `first_scan` is on disk.
    """
    times, lines = [], []
    for place, fields in _rows(path):
        with reading(place):
            dated = re.fullmatch(r"[\d-]+T[\d:.]+", stamp := "T".join(fields))
            times.append(np.datetime64(stamp, "us").astype(float) / 1e6 if dated else float(" ".join(fields)))
        if not math.inf > times[-1] > (times[-2] if len(times) > 1 else -1):
            raise InputError(f"{place}: time does not increase")
        lines.append(place.line - 1)
    if not times:
        raise InputError(f"{path}: has no times")
    gaps = np.diff(times)
    room = (gaps / np.quantile(gaps, 0.25, method="lower")).round() if len(gaps) else gaps
    steps = np.minimum(np.diff(lines), room).clip(1).astype(int)
    numbers = np.cumsum([lines[0] if lines[0] <= first_scan else 0, *steps])
    by_number = np.full(numbers[-1] + 1, np.nan)
    by_number[numbers] = np.array(times) - times[0]
    return by_number


def read_oxts(*paths: Path) -> Array:
    """(N, 4, 4) `world_from_imu`: east, north, up, with the origin at the first fix."""
    fixes = []
    for path in paths:
        found = [_numbers(place, fields, (30,))[:6] for place, fields in _rows(path)]
        if not found or any(abs(fix[0]) >= 90 for fix in found):
            raise InputError(f"{path}: {'a latitude is not between -90 and 90' if found else 'no poses'}")
        if len(paths) > 1 and len(found) > 1:
            raise InputError(f"{path}: has {len(found)} poses, and should have its frame's one")
        fixes += found
    latitude, longitude, altitude, roll, pitch, yaw = np.array(fixes).T
    radius = EARTH_RADIUS * math.cos(math.radians(latitude[0]))  # Mercator, true to scale at the start
    east = radius * np.radians(longitude)
    north = radius * np.log(np.tan(np.radians(90 + latitude) / 2))
    rows = zip(east - east[0], north - north[0], altitude - altitude[0], roll, pitch, yaw)
    return np.stack([pose(*row) for row in rows])


def read_labels(path: Path, ego_from_rectified: Array, tracking: bool) -> dict[int, Array]:
    """BOX records by frame number, without the DontCare regions. An object file is all frame 0."""
    frames, count = defaultdict(list), 17 if tracking else 15
    for place, fields in _rows(path):
        if len(fields) not in (count, count + 1):
            raise InputError(f"{place}: expected {count} fields separated by spaces, found {len(fields)}")
        frame, track, label, *values = fields if tracking else ["0", "-1", *fields]
        if label.lower() == "dontcare":
            continue
        numbers = _numbers(place, [frame, track, *values[:14]], (16,))
        truncation, occlusion, _, _, top, _, bottom, height, width, length, x, y, z, turn = numbers[2:]
        levels = (
            bottom - top > tall and occlusion <= hidden and truncation <= cut for tall, hidden, cut in DIFFICULTIES
        )
        # Labels give the bottom centre, in optical axes.
        centre = ego_from_rectified @ (x, y - height / 2, z, 1)
        ahead = ego_from_rectified @ (math.cos(turn), 0, -math.sin(turn), 0)
        box = make_boxes(
            centre[:3],
            size=(length, width, height),
            yaw=math.atan2(ahead[1], ahead[0]),
            label=label.lower().encode(),
            track=numbers[1],
            difficulty=[*levels, True].index(True),
        )
        frames[int(numbers[0])].append(box)
    return {frame: np.concatenate(boxes) for frame, boxes in frames.items()}
