"""Real sweeps for the LiDAR benchmarks."""

import os
from pathlib import Path

from drivewm.core.geometry import Array
from drivewm.data.readers import open_data

DATA = Path(os.environ.get("DRIVEWM_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))


def real_sweeps(data_set: str, count: int) -> list[Array]:
    log = open_data(DATA / data_set).logs[0]
    return [log.points(index * len(log) // count) for index in range(count)]
