"""Turning nuScenes' JSON tables into arrays. They are streamed, since the largest is over a gigabyte."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import ijson
import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array
from drivewm.data.nuscenes.names import label_of

TOKEN, LIDAR = "S36", "LIDAR_TOP"
CHUNK = 100_000
# One row for each scan or image, sorted by scene, channel and time.
SHOT = np.dtype(
    [
        ("scene", "i4"),
        ("channel", "i4"),
        ("time", "i8"),
        ("calibration", "i4"),
        ("size", "i4", 2),
        ("key", "?"),
        ("sample", TOKEN),
        ("folder", "i4"),
        ("rotation", "f8", 4),
        ("translation", "f8", 3),
    ]
)
LABEL = np.dtype(
    [
        ("sample", TOKEN),
        ("instance", "i4"),
        ("label", "S32"),
        ("size", "f4", 3),
        ("rotation", "f8", 4),
        ("translation", "f8", 3),
    ]
)


def _convert(version: Path, table: str, convert: Callable[[dict[str, Any]], Any]) -> Iterator[Any]:
    path = version / f"{table}.json"
    with reading(path, ijson.JSONError, TypeError), path.open("rb") as file:
        for row in ijson.items(file, "item", use_float=True):
            try:
                yield convert(row)
            except KeyError as error:
                raise InputError(f"{path}: row {row.get('token')} needs {error}, which is missing") from None


def _lookup(version: Path, table: str, convert: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    return dict(_convert(version, table, lambda row: (row["token"], convert(row))))


def _array(version: Path, table: str, convert: Callable[[dict[str, Any]], Any], dtype: Any) -> Array:
    """Rows that convert to None are left out."""
    rows, chunks = filter(None, _convert(version, table, convert)), [np.zeros(0, dtype)]
    while chunk := list(islice(rows, CHUNK)):
        with reading(version / f"{table}.json", TypeError, OverflowError):
            chunks.append(np.array(chunk, dtype))
    return np.concatenate(chunks)


def read_tables(version: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """The small tables as plain data, and the arrays "shots", "files" and "labels"."""
    scenes = _lookup(
        version, "scene", lambda row: {"name": row["name"], "description": row.get("description", "")}
    )
    scene_numbers = {token: number for number, token in enumerate(scenes)}
    scene_of = _lookup(version, "sample", lambda row: scene_numbers[row["scene_token"]])
    sensors = _lookup(version, "sensor", lambda row: (row["channel"], row["modality"]))
    channels = [
        LIDAR,
        *sorted(
            {name for name, kind in sensors.values() if kind == "camera"}, key=lambda n: (n != "CAM_FRONT", n)
        ),
    ]

    def calibration(row: dict[str, Any]) -> dict[str, Any]:
        name, kept = sensors[row["sensor_token"]][0], ("translation", "rotation", "camera_intrinsic")
        return {"channel": channels.index(name) if name in channels else -1, **{key: row[key] for key in kept}}

    calibrations = _lookup(version, "calibrated_sensor", calibration)
    calibration_numbers = {token: number for number, token in enumerate(calibrations)}
    folders: dict[str, int] = {}
    files: list[bytes] = []
    posed: dict[str, list[int]] = {}  # the scans that each ego pose belongs to

    def shot(row: dict[str, Any]) -> tuple[Any, ...] | None:
        token = row["calibrated_sensor_token"]
        channel = calibrations[token]["channel"]
        if channel < 0:
            return None
        if channel == 0:
            posed.setdefault(row["ego_pose_token"], []).append(len(files))
        folder, _, name = row["filename"].rpartition("/")
        files.append(name.encode())
        where = (scene_of[row["sample_token"]], channel, row["timestamp"], calibration_numbers[token])
        what = (
            (row["width"], row["height"]),
            row["is_key_frame"],
            row["sample_token"],
            folders.setdefault(folder, len(folders)),
        )
        return *where, *what, (0, 0, 0, 0), (0, 0, 0)

    shots = _array(version, "sample_data", shot, SHOT)

    def place(row: dict[str, Any]) -> None:
        for number in posed.pop(row["token"], ()):
            shots["rotation"][number], shots["translation"][number] = row["rotation"], row["translation"]

    for _ in _convert(version, "ego_pose", place):
        pass
    if posed:
        raise InputError(f"{version / 'ego_pose.json'}: has no row {next(iter(posed))}, which a scan needs")
    order = np.lexsort((shots["time"], shots["channel"], shots["scene"]))
    small = {
        "scenes": list(scenes.values()),
        "channels": channels,
        "calibrations": list(calibrations.values()),
        "folders": list(folders),
    }
    return small, {"shots": shots[order], "files": np.array(files, "S")[order], "labels": _labels(version)}


def _labels(version: Path) -> Array:
    categories = _lookup(version, "category", lambda row: label_of(row["name"]))
    labels = _lookup(version, "instance", lambda row: categories[row["category_token"]])
    numbers = {token: number for number, token in enumerate(labels)}

    def label(row: dict[str, Any]) -> tuple[Any, ...]:
        (width, length, height), instance = row["size"], row["instance_token"]
        return (
            row["sample_token"],
            numbers[instance],
            labels[instance],
            (length, width, height),
            row["rotation"],
            row["translation"],
        )

    table = _array(version, "sample_annotation", label, LABEL)
    return table[np.argsort(table["sample"], kind="stable")]
