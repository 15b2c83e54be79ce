"""Measure LiDAR odometry against KITTI's own poses: python tools/odometry_drift.py KITTI_TRACKING"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

import drivewm
from drivewm.core.geometry import arc_lengths


def measure(kitti: Path) -> dict[str, float]:
    """For the first log, opened once more without its `oxts` folder. Drift is the error at its end."""
    recorded = drivewm.open_data(kitti).logs[0].world_from_ego
    truth = (np.linalg.inv(recorded[0]) @ recorded)[:, :3, 3]
    with tempfile.TemporaryDirectory() as folder:
        for part in ("calib", "velodyne"):
            shutil.copytree(kitti / "training" / part, Path(folder) / part, copy_function=shutil.copyfile)
        for path in Path(folder).rglob("*/"):
            path.chmod(0o700)
        started = time.process_time()
        estimate = drivewm.open_data(folder).logs[0].world_from_ego[:, :3, 3]
        seconds = time.process_time() - started
    length = float(arc_lengths(truth)[-1])
    return {
        "length_m": length,
        "drift_percent": 100 * float(np.linalg.norm(estimate[-1] - truth[-1])) / length,
        "length_error_percent": 100 * abs(float(arc_lengths(estimate)[-1]) / length - 1),
        "seconds_per_scan": seconds / len(truth),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kitti", type=Path)
    print(json.dumps(measure(parser.parse_args().kitti)))
