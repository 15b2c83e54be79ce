"""Working out from its scans how a LiDAR is mounted: which way is up, how high it sits and where it looks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from drivewm.core.geometry import Array, move_cloud, pose
from drivewm.core.rig import OPTICAL_FROM_CAMERA
from drivewm.data.clouds.settings import SETTINGS_FILE

NEARBY, OWN_BODY = 25.0, 2.5  # metres from the sensor
FITTED_POINTS, TRIED_PLANES = 2000, 400
THICKNESS = 0.12  # of the ground, either side of its plane
NARROWEST = 0.5  # the standard deviation across the ground
LEAST_GROUND, MOST_BURIED = 0.06, 0.08  # shares of the nearby returns
STEEPEST, SLIGHT_TILT = math.radians(40), math.radians(5)  # a road's camber accounts for a slight one
HEIGHT_TOLERANCE, LOWEST_SENSOR, HIGHEST_SENSOR = 0.3, 0.7, 5.0
NUSCENES_BEAMS = np.radians([-30.67, 10.67])
FASTEST_REVERSE = 4.0  # m/s
DIRECTIONS = (("forward", "back"), ("left", "right"), ("up", "down"))


class Ground(NamedTuple):
    up: Array  # its unit normal
    height: float  # of the origin above it
    share: float  # of the nearby returns that lie on it


def find_ground(cloud: Array, up: Sequence[float] = (0, 0, 1)) -> Ground | None:
    """The plane under the sensor, roughly across `up`, that most returns lie on and hardly any lie under."""
    points, rng = cloud[:: max(len(cloud) // (4 * FITTED_POINTS), 1), :3].astype(float), np.random.default_rng(0)
    distance = np.linalg.norm(points - np.outer((points * up).sum(axis=1), up), axis=1)
    points = rng.permutation(points[(distance > OWN_BODY) & (distance < NEARBY)])[:FITTED_POINTS]
    if len(points) < 30:
        return None
    first, second, third = points[rng.integers(len(points), size=(3, TRIED_PLANES))]
    normals = np.cross(second - first, third - first)
    normals *= (np.sign((normals * up).sum(axis=1)) / np.linalg.norm(normals, axis=1).clip(1e-9))[:, None]
    heights = -(normals * first).sum(axis=1)
    possible = ((normals * up).sum(axis=1) > math.cos(STEEPEST)) & (heights > -HEIGHT_TOLERANCE)
    above = np.einsum("pi,ni->pn", normals[possible], points) + heights[possible, None]
    on = (abs(above) < THICKNESS) & ((above < -0.5).mean(axis=1, keepdims=True) < MOST_BURIED)
    if on.sum(axis=1).max(initial=0) < max(LEAST_GROUND * len(points), 10):
        return None
    ground = points[on[on.sum(axis=1).argmax()]]
    variances, axes = np.linalg.eigh(np.cov(ground.T))
    if variances[1] < NARROWEST**2:  # a row of points lies in any number of planes
        return None
    normal = axes[:, 0] * np.sign(axes[:, 0] @ up)
    return Ground(normal, -float(ground.mean(axis=0) @ normal), len(ground) / len(points))


def grounded(ego_from_sensor: Array, clouds: Sequence[Array]) -> Array:
    """The same mount, raised or lowered if all the scans agree that it does not put the ground at zero."""
    turned = ego_from_sensor.copy()
    turned[:3, 3] = 0
    heights = [ground.height for cloud in clouds if (ground := find_ground(move_cloud(turned, cloud)))]
    errors = np.array(heights) - ego_from_sensor[2, 3]
    if len(errors) == len(clouds) and (errors.min() > HEIGHT_TOLERANCE or errors.max() < -HEIGHT_TOLERANCE):
        return pose(z=round(np.median(heights), 2) - ego_from_sensor[2, 3]) @ ego_from_sensor
    return ego_from_sensor


def guess_mount(clouds: Sequence[Array], named_as_nuscenes: bool) -> Array:
    """`ego_from_sensor` for some scans of which nothing else is known. Raises ValueError where they mislead."""
    cloud = np.concatenate(clouds)
    if not len(cloud):
        return np.eye(4)
    upright = _upright(clouds)
    grounds = [ground for scan in clouds if (ground := find_ground(move_cloud(upright, scan)))]
    if grounds and all(ground.up[2] < math.cos(SLIGHT_TILT) for ground in grounds):
        level = np.eye(4)
        level[:3, :3] = Rotation.align_vectors([0, 0, 1], sum(ground.up for ground in grounds))[0].as_matrix()
        upright = level @ upright
    cloud = move_cloud(upright, cloud)
    height = float(np.median([ground.height for ground in grounds])) if grounds else -_lowest_crowd(cloud[:, 2])
    turned = named_as_nuscenes or _is_nuscenes(cloud)
    return pose(z=round(height, 2), yaw=-math.pi / 2 * turned) @ upright


def _upright(clouds: Sequence[Array]) -> Array:
    """The quarter turns that bring z up. A scan is far thinner from the ground up than across it."""

    def ground(up: Array) -> Ground:
        """That of the middling scan, with a share of zero if it has none."""
        found = [find_ground(cloud, up.tolist()) or Ground(up, 0, 0) for cloud in clouds]
        return sorted(found, key=lambda each: each.share)[len(found) // 2]

    x, y, z = np.eye(3)
    below, above = ground(z), ground(-z)
    if below.height > LOWEST_SENSOR:  # the level beam of any LiDAR makes a plane through it, which is no ground
        return np.eye(4)
    # A lone post is thin as well, but a scene is wide in both of its other directions.
    spread = np.ptp(np.quantile(np.concatenate(clouds)[:, :3], (0.1, 0.9), axis=0), axis=0)
    for name, up in {"-y": -y, "y": y, "-x": -x, "x": x}.items():
        found = ground(up) if 2 * spread @ abs(up) < spread[2] < 3 * spread[:2].max() else below
        if found.share > max(below.share, above.share) and found.height < HIGHEST_SENSOR:
            if name == "-y":
                return OPTICAL_FROM_CAMERA.T
            raise ValueError(
                f"{name} points up, and which way is forward cannot be told; "
                f"set `mount:` in a {SETTINGS_FILE} beside it"
            )
    return pose(roll=math.pi) if above.share > below.share else np.eye(4)


def _lowest_crowd(heights: Array) -> float:
    """Where no plane is found, the ground is taken as the lowest level at which returns crowd together."""
    steps, counts = np.unique(np.floor(heights / 0.1), return_counts=True)
    level = 0.1 * steps[np.argmax(counts >= counts.max() / 2)]
    return float(np.median(heights[abs(heights - level - 0.1) <= 0.2]))


def _is_nuscenes(cloud: Array) -> bool:
    """Whether the scans have the beams of nuScenes' LiDAR, and show the car that carries it lying along y."""
    distance = np.hypot(cloud[:, 0], cloud[:, 1])
    far, body = cloud[distance > OWN_BODY], cloud[(distance < OWN_BODY) & (cloud[:, 2] > -1.2)]
    if not len(far) or len(body) < 30:
        return False
    beams = np.quantile(np.arctan2(far[:, 2], distance[distance > OWN_BODY]), (0.001, 0.999))
    width, length = np.ptp(np.quantile(body[:, :2], (0.01, 0.99), axis=0), axis=0)
    return bool(abs(beams - NUSCENES_BEAMS).max() < math.radians(1.5) and length > 1.3 * width)


def heading_of_travel(world_from_ego: Array, times: Array) -> float:
    """Which way a vehicle drove in its own supposed axes, to an eighth of a turn. Zero if that does not show."""
    steps = (np.linalg.inv(world_from_ego[:-1]) @ world_from_ego[1:])[:, :2, 3]
    travel, lengths = steps.sum(axis=0), np.linalg.norm(steps, axis=1)
    if np.linalg.norm(travel) < max(1.0, 0.5 * lengths.sum()):
        return 0.0
    eighths = round(math.atan2(travel[1], travel[0]) / (math.pi / 4))
    reversing = abs(eighths) == 4 and (lengths / np.diff(times)).max() < FASTEST_REVERSE
    return 0.0 if reversing else eighths * math.pi / 4


def axes_in_words(ego_from_sensor: Array, left_handed: bool) -> str:
    """Which way the axes of a sensor's files point, such as "x forward, y left, z up"."""
    axes = ego_from_sensor[:3, :3].T * np.array([[1], [-1 if left_handed else 1], [1]])
    words = (
        " and ".join(DIRECTIONS[i][int(axis[i] < 0)] for i in range(3) if abs(axis[i]) > 0.5) for axis in axes
    )
    tilt = math.degrees(math.acos(min(abs(axes[:, 2]).max(), 1)))
    tilted = f", tilted by {tilt:.0f} degrees" if tilt > math.degrees(SLIGHT_TILT) else ""
    return ", ".join(f"{name} {word}" for name, word in zip("xyz", words)) + tilted
