"""What the readers of LiDAR data share: poses that are estimated where none were recorded."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from drivewm.core.extras import why_missing
from drivewm.core.files import digest
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.data.cache import remembered, state_of
from drivewm.data.clouds.format import ScanFormat
from drivewm.data.clouds.mounting import axes_in_words

ODOMETRY_VERSION = "1"  # raising it discards the poses that users have cached


class Trajectory(NamedTuple):
    world_from_ego: Array | None
    source: str  # where the poses came from, or why there are none


class LidarLog(Log):
    """A reader sets `trajectory` if its data set has poses. Otherwise odometry runs when they are first needed."""

    scan_format: ScanFormat

    @cached_property
    def trajectory(self) -> Trajectory:
        return self.odometry(self.points, self.rig.model_dump_json())

    @cached_property
    def has_poses(self) -> bool:  # type: ignore[override]
        return self.trajectory.world_from_ego is not None

    @cached_property
    def world_from_ego(self) -> Array:  # type: ignore[override]
        poses = self.trajectory.world_from_ego
        return np.tile(np.eye(4), (len(self), 1, 1)) if poses is None else poses

    def odometry(self, points: Callable[[int], Array], mounting: str) -> Trajectory:
        """The poses that the scans show. `mounting` must change whenever the frame of `points` does."""
        if len(self) < 2:
            return Trajectory(None, "none: one scan shows no motion")
        if reason := why_missing("small_gicp"):
            return Trajectory(None, f"none: LiDAR odometry would estimate them, but {reason}")

        def estimate() -> dict[str, Array]:
            from drivewm.data.odometry import estimate_poses  # scipy.signal is slow to import

            return dict(zip(("poses", "unmatched"), estimate_poses(points, self.times, self.name)))

        key = digest(
            ODOMETRY_VERSION, state_of(self.files()), repr(self.scan_format), mounting, self.times.tobytes()
        )
        found = remembered("odometry", key, estimate)
        if (reached := len(found["poses"])) < len(self):
            lost = f"LiDAR odometry finds too little in common between frame {reached - 1} and the next"
            return Trajectory(None, f"none: {lost}; a log must be the successive scans of one drive")
        bridged = f", bridging {len(found['unmatched'])} unmatched scans" if len(found["unmatched"]) else ""
        return Trajectory(found["poses"], f"LiDAR odometry{bridged}")

    def guesses(self) -> dict[str, Any]:
        assert self.rig.lidar
        mount = self.rig.lidar.mount
        return self.scan_format.guesses() | {
            "axes": axes_in_words(mount.ego_from_sensor, self.scan_format.left_handed),
            "sensor_height_m": round(mount.z, 2),
            "rate_hz": self.rig.rate_hz,
            "poses": self.trajectory.source,
        }
