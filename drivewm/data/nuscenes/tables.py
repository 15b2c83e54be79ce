"""Turning nuScenes' JSON tables into arrays. They are streamed, since the largest is over a gigabyte."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import ijson
import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array
from drivewm.data.clouds.settings import SETTINGS_FILE
from drivewm.data.nuscenes.names import label_of

LIDAR = "LIDAR_TOP"
CHUNK = 100_000
# One row for each scan or image, sorted by scene, channel and time.
SHOT = np.dtype(
    [
        ("scene", "i4"),
        ("channel", "i4"),
        ("time", "f8"),  # microseconds
        ("pose", "i8"),
        ("calibration", "i4"),
        ("size", "i4", 2),
        ("key", "?"),
        ("sample", "i4"),
        ("folder", "i4"),
        ("rotation", "f8", 4),
        ("translation", "f8", 3),
    ]
)
POSE = np.dtype([("key", "i8"), ("rotation", "f8", 4), ("translation", "f8", 3)])
LABEL = np.dtype(
    [
        ("sample", "i4"),
        ("instance", "i4"),
        ("label", "S32"),
        ("size", "f4", 3),
        ("rotation", "f8", 4),
        ("translation", "f8", 3),
    ]
)


def _convert(version: Path, table: str, convert: Callable[[dict[str, Any]], Any]) -> Iterator[Any]:
    path = version / f"{table}.json"
    with reading(path, ijson.JSONError, TypeError, AttributeError), path.open("rb") as file:
        for row in ijson.items(file, "item", use_float=True):
            try:
                yield convert(row)
            except KeyError as error:
                raise InputError(f"{path}: row {row.get('token')} needs {error}, which is missing") from None


def _lookup(version: Path, table: str, convert: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    return dict(_convert(version, table, lambda row: (row["token"], convert(row))))


def _chunks(version: Path, table: str, convert: Callable[[dict[str, Any]], Any], dtype: Any) -> Iterator[Array]:
    """Rows that convert to None are left out."""
    rows = filter(None, _convert(version, table, convert))
    while chunk := list(islice(rows, CHUNK)):
        with reading(version / f"{table}.json", TypeError, OverflowError):
            yield np.array(chunk, dtype)


def _array(version: Path, table: str, convert: Callable[[dict[str, Any]], Any], dtype: Any) -> Array:
    return np.concatenate([np.zeros(0, dtype), *_chunks(version, table, convert, dtype)])


def _choose_lidar(version: Path, lidars: set[str], wanted: str | None) -> str:
    """The wanted channel; or else the only one, nuScenes' own, or the one that joins all the others."""
    preferred = [wanted] if wanted else [*lidars] if len(lidars) == 1 else [LIDAR, "LIDAR_CONCAT"]
    if chosen := next((name for name in preferred if name in lidars), None):
        return chosen
    if not lidars:
        raise InputError(f"{version / 'sensor.json'}: has no calibrated sensor whose modality is lidar")
    raise InputError(
        f"{version / 'sensor.json'}: has the LiDARs {', '.join(sorted(lidars))}; "
        f"name one with `lidar:` in {version.parent / SETTINGS_FILE}"
    )


def read_tables(version: Path, lidar: str | None) -> tuple[dict[str, Any], dict[str, Array]]:
    """The small tables as plain data, and the arrays "shots", "files", "samples" and "labels"."""
    scenes = _lookup(
        version, "scene", lambda row: {"name": row["name"], "description": row.get("description", "")}
    )
    scene_numbers = {token: number for number, token in enumerate(scenes)}
    scene_of = _lookup(version, "sample", lambda row: scene_numbers[row["scene_token"]])
    samples = {token: number for number, token in enumerate(scene_of)}
    sensors = _lookup(version, "sensor", lambda row: (row["channel"], row["modality"].lower()))
    fitted = _lookup(version, "calibrated_sensor", lambda row: sensors[row["sensor_token"]]).values()
    channels = [
        _choose_lidar(version, {name for name, kind in fitted if kind == "lidar"}, lidar),
        *sorted({name for name, kind in fitted if kind == "camera"}, key=lambda n: (n != "CAM_FRONT", n)),
    ]

    def calibration(row: dict[str, Any]) -> dict[str, Any]:
        name = sensors[row["sensor_token"]][0]
        return {
            "channel": channels.index(name) if name in channels else -1,
            **{key: row[key] for key in ("translation", "rotation")},
            "camera_intrinsic": row.get("camera_intrinsic"),
        }

    calibrations = _lookup(version, "calibrated_sensor", calibration)
    calibration_numbers = {token: number for number, token in enumerate(calibrations)}
    folders: dict[str, int] = {}
    files: list[bytes] = []

    def shot(row: dict[str, Any]) -> tuple[Any, ...] | None:
        token = row["calibrated_sensor_token"]
        channel = calibrations[token]["channel"]
        if channel < 0:
            return None
        folder, _, name = row["filename"].replace("\\", "/").rpartition("/")
        files.append(name.encode())
        # Millions of tokens would take a gigabyte, and their hashes serve as well to find the poses by.
        when = (row["timestamp"], hash(str(row["ego_pose_token"])), calibration_numbers[token])
        what = (
            (row.get("width") or 0, row.get("height") or 0),
            row["is_key_frame"],
            samples[row["sample_token"]],
            folders.setdefault(folder, len(folders)),
        )
        return scene_of[row["sample_token"]], channel, *when, *what, (0, 0, 0, 0), (0, 0, 0)

    shots = _array(version, "sample_data", shot, SHOT)
    if len(unposed := np.flatnonzero(~_add_poses(version, shots) & (shots["channel"] == 0))):
        raise InputError(f"{version / 'ego_pose.json'}: has no row for the scan {files[unposed[0]].decode()}")
    order = np.lexsort((shots["time"], shots["channel"], shots["scene"]))
    shots = shots[order]
    shots["time"] *= _microseconds_per_tick(shots)
    small = {
        "scenes": list(scenes.values()),
        "channels": channels,
        "calibrations": list(calibrations.values()),
        "folders": list(folders),
    }
    return small, {
        "shots": shots,
        "files": np.array(files, "S")[order],
        "samples": np.array([str(token).encode() for token in samples], "S"),
        "labels": _labels(version, samples),
    }


def _add_poses(version: Path, shots: Array) -> Array:
    """Give each scan and picture the ego pose of its own moment. Returns which of them have one."""
    found = np.zeros(len(shots), bool)
    order = shots["pose"].argsort()
    wanted = shots["pose"][order]
    for poses in _chunks(
        version, "ego_pose", lambda row: (hash(str(row["token"])), row["rotation"], row["translation"]), POSE
    ):
        poses = poses[poses["key"].argsort()]
        match = poses["key"].searchsorted(wanted).clip(max=len(poses) - 1)
        hit = poses["key"][match] == wanted
        for field in ("rotation", "translation"):
            shots[field][order[hit]] = poses[field][match[hit]]
        found[order[hit]] = True
    return found


def _microseconds_per_tick(shots: Array) -> float:
    """nuScenes counts microseconds. Some exports count in another unit, which the time between scans shows."""
    scans = shots["channel"] == 0
    steps = np.diff(shots["time"][scans])[np.diff(shots["scene"][scans]) == 0]
    step = np.median(steps) if len(steps) else 0
    return 1 if step == 0 else 1e6 if step < 20 else 1e3 if step < 5e3 else 1 if step < 2e7 else 1e-3


def _labels(version: Path, samples: dict[str, int]) -> Array:
    if not (version / "sample_annotation.json").exists():  # as in some test sets
        return np.zeros(0, LABEL)
    categories = _lookup(version, "category", lambda row: label_of(row["name"]))
    labels = _lookup(version, "instance", lambda row: categories[row["category_token"]])
    numbers = {token: number for number, token in enumerate(labels)}

    def label(row: dict[str, Any]) -> tuple[Any, ...] | None:
        if row["sample_token"] not in samples:  # a cut of a data set may keep the whole of this table
            return None
        (width, length, height), instance = row["size"], row["instance_token"]
        return (
            samples[row["sample_token"]],
            numbers[instance],
            labels[instance].encode(),
            (length, width, height),
            row["rotation"],
            row["translation"],
        )

    table = _array(version, "sample_annotation", label, LABEL)
    return table[np.argsort(table["sample"], kind="stable")]
