"""Logs that come straight from a sensor, so that its place on the vehicle has to be worked out."""

from functools import cached_property
from typing import Any

import numpy as np

from drivewm.core.errors import reading
from drivewm.core.geometry import Array, pose
from drivewm.core.rig import Camera, Lidar, Mount, Rig
from drivewm.data.captions import describe
from drivewm.data.clips import log_actions
from drivewm.data.clouds.format import sample
from drivewm.data.clouds.mounting import find_ground, guess_mount, heading_of_travel
from drivewm.data.clouds.settings import SETTINGS_FILE, ScanSettings
from drivewm.data.lidar_log import LidarLog, Trajectory
from drivewm.data.sensors import in_ego_frame

REACH = 150.0  # metres; most of a LiDAR's returns are far nearer
USUAL_HEIGHT = 1.8


class UncalibratedLog(LidarLog):
    """A reader gives `scan`, and calls `place` once that works."""

    settings: ScanSettings
    rate_hz: float

    def scan(self, index: int) -> Array:
        """(N, 4) returns in the sensor's own axes."""
        raise NotImplementedError

    def place(self, source: object, known: Array | None = None, named_as_nuscenes: bool = False) -> None:
        """Settle the mount as far as single scans show it. `known` is `ego_from_sensor`, if the data gives one."""
        self._origin = np.zeros(4)
        known = self.settings.mount.ego_from_sensor if self.settings.mount else known
        self._faces_forward = known is not None
        if known is None:
            clouds = sample(range(len(self)), self.scan)
            with reading(source):
                self._origin[:3] = _origin_of(clouds, lone=len(self) == 1)
                known = guess_mount([cloud - self._origin for cloud in clouds], named_as_nuscenes)
        self._upright_from_sensor = known

    def recorded(self, ego_from_sensor: Array) -> Trajectory | None:
        """The poses that came with the scans, if any did."""
        return None

    def cameras(self, ego_from_sensor: Array) -> tuple[Camera, ...]:
        return ()

    @cached_property
    def _oriented(self) -> tuple[Array, Trajectory]:
        """`ego_from_sensor` and the poses. Unless the mount is known, forward is the way of travel."""
        mount = self._upright_from_sensor
        found = self.recorded(mount) or self.odometry(lambda index: self._moved(index, mount), str(mount.tolist()))
        if self._faces_forward or found.world_from_ego is None:
            return mount, found
        turn = pose(yaw=-heading_of_travel(found.world_from_ego, self.times))
        return turn @ mount, Trajectory(turn @ found.world_from_ego @ turn.T, found.source)

    @cached_property
    def trajectory(self) -> Trajectory:
        return self._oriented[1]

    @cached_property
    def rig(self) -> Rig:  # type: ignore[override]
        mount = self._oriented[0]
        lidar = Lidar(mount=self.settings.mount or Mount.from_matrix(mount))
        return Rig(lidar=lidar, cameras=self.cameras(mount), rate_hz=self.rate_hz)

    def _moved(self, index: int, ego_from_sensor: Array) -> Array:
        cloud = self.scan(index)
        return in_ego_frame(cloud - self._origin if self._origin.any() else cloud, ego_from_sensor)

    def points(self, index: int) -> Array:
        return self._moved(index, self._oriented[0])

    @cached_property
    def _actions(self) -> Array:
        return log_actions(self)

    def caption(self, index: int) -> str:
        return describe(self, self._actions, index)

    def guesses(self) -> dict[str, Any]:
        found = super().guesses() | ({"origin": self._origin[:3].tolist()} if self._origin.any() else {})
        if not self._faces_forward and not any(map(find_ground, sample(range(len(self)), self.points))):
            found["ground"] = "none found, so the lowest crowd of returns stands for it"
        return found


def _origin_of(clouds: list[Array], lone: bool) -> Array:
    """Where the sensor is in the scans' coordinates: at zero, or in the middle of a lone scan from a map."""
    for cloud in (cloud[:, :3] for cloud in clouds if len(cloud)):
        middle = np.median(cloud, axis=0)
        if (spread := np.median(np.linalg.norm(cloud - middle, axis=1))) > REACH:
            raise ValueError(
                f"its points lie about {spread:.0f} units from their middle, too far for a scan in metres; "
                f"set `unit:` in a {SETTINGS_FILE} beside it, such as 0.001 for millimetres"
            )
        if np.linalg.norm(middle) > REACH and not lone:
            raise ValueError(
                f"the scans lie {np.linalg.norm(middle):.0f} m from their origin, so they are in a map's frame, "
                "and where the sensor was cannot be told; save each in the sensor's own frame"
            )
        if np.linalg.norm(middle) > REACH:
            return np.append(middle[:2], np.quantile(cloud[:, 2], 0.1) + USUAL_HEIGHT).round(1)
    return np.zeros(3)
