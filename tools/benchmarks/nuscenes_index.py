"""Opening a made-up nuScenes of the full set's size: 850 scenes, 2.6M sample_data rows, 1.2M boxes.

Each opening runs in a process of its own. The sensor files are empty, and the run needs 3 GB of scratch space.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

SCENES, SAMPLES, BOXES = 850, 40, 34
# Files in a scene, for each channel.
CHANNELS = {"LIDAR_TOP": 390, **{f"CAM_{n}": 232 for n in range(6)}, **{f"RADAR_{n}": 262 for n in range(5)}}
PLACED = {
    "rotation": [0.57203203967, -0.00169777716, 0.01179800193, -0.82014466424],
    "translation": [411.3039349, 1180.8903791, 0.0],
}
OPEN = """
import json, resource, sys, time
started = time.perf_counter()
from drivewm import open_data
logs = open_data(sys.argv[1]).logs
boxes = len(logs[-1].boxes(0))
seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
print(json.dumps({"seconds": seconds, "peak_mb": round(peak), "frames": sum(map(len, logs)), "boxes": boxes}))
"""


def _token(*numbers: int) -> str:
    return "".join(f"{number:08x}" for number in numbers).rjust(32, "0")


def _write(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w") as file:
        file.write("[")
        file.writelines("," * bool(number) + json.dumps(row) + "\n" for number, row in enumerate(rows))
        file.write("]")


def _shots(root: Path) -> Iterator[dict[str, Any]]:
    for channel, (name, count) in enumerate(CHANNELS.items()):
        (root / "sweeps" / name).mkdir(parents=True)
        for scene in range(SCENES):
            for number in range(count):
                time, token = (
                    1_532_000_000_000_000 + scene * 10**8 + number * 20_000_000 // count,
                    _token(channel, scene, number),
                )
                file = f"sweeps/{name}/n015-2018-07-24-11-22-45+0800__{name}__{time}.jpg"
                if not name.startswith("RADAR"):
                    os.close(os.open(f"{root}/{file}", os.O_CREAT))
                yield {
                    **dict.fromkeys(("token", "ego_pose_token", "prev", "next"), token),
                    **{
                        "sample_token": _token(scene, number * SAMPLES // count),
                        "calibrated_sensor_token": _token(channel, scene),
                    },
                    **{
                        "timestamp": time,
                        "is_key_frame": number * SAMPLES % count < SAMPLES,
                        "height": 900,
                        "width": 1600,
                        "filename": file,
                    },
                }


def _make(root: Path) -> None:
    version, scenes = root / "v1.0-trainval", range(SCENES)
    version.mkdir()
    lens = {"camera_intrinsic": [[1266, 0, 816], [0, 1266, 491], [0, 0, 1]], **PLACED}
    kinds = {"LIDAR": "lidar", "CAM": "camera", "RADAR": "radar"}
    boxes = ((scene, sample, box) for scene in scenes for sample in range(SAMPLES) for box in range(BOXES))
    tables: dict[str, Iterable[dict[str, Any]]] = {
        "scene": ({"token": _token(scene), "name": f"scene-{scene:04d}"} for scene in scenes),
        "sample": (
            {"token": _token(scene, n), "scene_token": _token(scene)} for scene in scenes for n in range(SAMPLES)
        ),
        "sensor": (
            {"token": _token(n), "channel": name, "modality": kinds[name.split("_")[0]]}
            for n, name in enumerate(CHANNELS)
        ),
        "calibrated_sensor": (
            {"token": _token(n, scene), "sensor_token": _token(n), **lens}
            for n in range(len(CHANNELS))
            for scene in scenes
        ),
        "sample_data": _shots(root),
        "ego_pose": (
            {"token": _token(channel, scene, n), **PLACED}
            for channel, count in enumerate(CHANNELS.values())
            for scene in scenes
            for n in range(count)
        ),
        "category": [{"token": "car", "name": "vehicle.car"}],
        "instance": (
            {"token": _token(scene, box), "category_token": "car"} for scene in scenes for box in range(BOXES)
        ),
        "sample_annotation": (
            {
                "token": _token(*key),
                "sample_token": _token(*key[:2]),
                "instance_token": _token(*key[::2]),
                "size": [2, 4, 1],
                **PLACED,
            }
            for key in boxes
        ),
    }
    for name, rows in tables.items():
        _write(version / f"{name}.json", rows)


def run() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        root, environment = Path(folder, "nuscenes"), os.environ | {"DRIVEWM_CACHE": f"{folder}/cache"}
        root.mkdir()
        _make(root)
        first, again = (
            json.loads(subprocess.check_output([sys.executable, "-c", OPEN, root], env=environment))
            for _ in range(2)
        )
    rows = SCENES * sum(CHANNELS.values())
    return {
        "ratio": first["seconds"] / again["seconds"],
        "peer": "indexing afresh",
        "rows": rows,
        "first": first,
        "again": again,
    }
