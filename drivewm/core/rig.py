"""Sensors and where they sit. The ego frame's origin is on the ground, under the rear axle."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from drivewm.core.geometry import Array, euler_angles, move_cloud, pose
from drivewm.core.settings import Settings

# Optical axes are x right, y down and z forward.
OPTICAL_FROM_CAMERA = np.array([[0.0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
Pixels = Annotated[int, Field(ge=1, le=8192)]
Elevation = Annotated[float, Field(gt=-math.pi / 2, lt=math.pi / 2)]


class Mount(Settings):
    """A sensor's pose in the ego frame. Every sensor, cameras too, looks along its own x axis."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    roll: float = 0.0
    pitch: float = 0.0
    yaw: float = 0.0

    @classmethod
    def from_matrix(cls, ego_from_sensor: Array) -> "Mount":
        x, y, z = ego_from_sensor[:3, 3]
        roll, pitch, yaw = map(float, euler_angles(ego_from_sensor))
        return cls(x=x, y=y, z=z, roll=roll, pitch=pitch, yaw=yaw)

    @property
    def ego_from_sensor(self) -> Array:
        return pose(self.x, self.y, self.z, self.roll, self.pitch, self.yaw)


class Camera(Settings):
    """A pinhole camera with square pixels."""

    name: str = Field("front", pattern=r"^[A-Za-z0-9_-]+$")
    mount: Mount = Mount(x=2.0, z=1.7)
    width: Pixels = 128
    height: Pixels = 64
    fov: float = Field(math.pi / 2, gt=0, lt=math.pi)  # horizontal
    centre: tuple[float, float] | None = None  # principal point, from the top-left corner; default: the middle
    depth: bool = False
    semantics: bool = False

    @classmethod
    def calibrated(
        cls, name: str, ego_from_optical: Array, intrinsics: Array, width: int, height: int
    ) -> "Camera":
        """From the usual calibration: optical axes, and pixels counted from the middle of the first one."""
        return cls(
            name=name,
            mount=Mount.from_matrix(ego_from_optical @ OPTICAL_FROM_CAMERA),
            width=width,
            height=height,
            fov=2 * math.atan2(width / 2, intrinsics[0, 0]),
            centre=(intrinsics[0, 2] + 0.5, intrinsics[1, 2] + 0.5),
        )

    def project(self, points: Array, nearest: float = 1e-3) -> tuple[Array, Array, Array]:
        """Pixels across and down, and depth, of (N, 3+) points in the ego frame. Those behind land far off."""
        depth, left, up = move_cloud(np.linalg.inv(self.mount.ego_from_sensor), points[:, :3]).T
        scale, (across, down) = self.focal_length / depth.clip(nearest), self.principal_point
        return across - left * scale, down - up * scale, depth

    def rays(self) -> Array:
        """(height, width, 3) directions through the pixels' middles, in the ego's axes, each of depth one."""
        left, up = np.meshgrid(
            *(
                (centre - np.arange(size) - 0.5) / self.focal_length
                for centre, size in zip(self.principal_point, (self.width, self.height))
            )
        )
        return np.einsum("ij,jhw->hwi", self.mount.ego_from_sensor[:3, :3], [np.ones_like(left), left, up])

    def sees(self, points: Array) -> Array:
        across, down, depth = self.project(points)
        return (depth > 0) & (across >= 0) & (across < self.width) & (down >= 0) & (down < self.height)

    @property
    def focal_length(self) -> float:
        return self.width / 2 / math.tan(self.fov / 2)

    @property
    def principal_point(self) -> tuple[float, float]:
        return self.centre or (self.width / 2, self.height / 2)


class Lidar(Settings):
    """A spinning LiDAR. The defaults are every other beam and column of the CARLA Leaderboard's."""

    mount: Mount = Mount(x=1.4, z=2.2)
    channels: int = Field(32, ge=1, le=512)
    columns: int = Field(468, ge=8, le=16384)
    highest: Elevation = math.radians(10)
    lowest: Elevation = math.radians(10 - 40 * 62 / 63)
    range: float = Field(85.0, gt=0, le=500)
    noise: float = Field(0.01, ge=0)  # standard deviation of the range
    dropout: float = Field(0.05, ge=0, lt=1)
    bunching: float = Field(0.0, ge=0, le=0.9)  # by what share the beams are closer together at the horizon
    intensity: Literal["surface", "range"] = "surface"  # what it depends on; CARLA's is "range"
    gain: float = Field(1.0, ge=0)  # of the intensity; zero for a LiDAR that reports none
    sees_body: bool = False  # the ego's own roof and bonnet give returns

    @model_validator(mode="after")
    def _check_beams(self) -> "Lidar":
        if self.lowest > self.highest:
            raise ValueError("the lowest beam is above the highest")
        return self

    def _bunched(self, even: Array) -> Array:
        """Where beams that would be evenly spaced really point. The highest and the lowest stay as they are."""
        end = np.where(even > 0, self.highest, self.lowest)
        shares = np.divide(even, end, out=np.ones_like(even), where=end != 0)
        return even * (1 - self.bunching * (1 - shares.clip(0, 1) ** 2))

    def elevations(self) -> Array:
        """Of each beam, from the highest."""
        return self._bunched(np.linspace(self.highest, self.lowest, self.channels))

    def channels_of(self, points: Array) -> Array:
        """For (N, 3+) points of the sensor's own frame: which beam, from the highest, as a fraction."""
        elevation = np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1]))
        if self.bunching:
            even = np.linspace(-math.pi / 2, math.pi / 2, 4096)
            elevation = np.interp(elevation, self._bunched(even), even)
        return (self.highest - elevation) * (self.channels - 1) / (self.highest - self.lowest or 1)


class Rig(Settings):
    lidar: Lidar | None = None
    cameras: tuple[Camera, ...] = ()
    rate_hz: PositiveFloat = 10.0

    @model_validator(mode="after")
    def _check_names(self) -> "Rig":
        if len({camera.name for camera in self.cameras}) < len(self.cameras):
            raise ValueError("two cameras share a name")
        return self
