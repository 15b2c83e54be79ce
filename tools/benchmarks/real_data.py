"""Real sweeps for the LiDAR benchmarks."""

import os
from pathlib import Path

from drivewm.core.geometry import Array
from drivewm.data.readers import open_data


def real_sweeps(data_set: str, count: int) -> list[Array]:
    root = Path(os.environ.get("DRIVEWM_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))
    log = open_data(root / data_set).logs[0]
    return [log.points(index * len(log) // count) for index in range(count)]
