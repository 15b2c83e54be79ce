"""The one place where CARLA's conventions meet ours. Its y points right, its angles are in degrees."""

import math
from collections.abc import Sequence

import numpy as np

from drivewm.core.driving import EGO_CENTRE, Control
from drivewm.core.geometry import Array, pose, yaw_of
from drivewm.core.rig import Mount
from drivewm.sim.vehicle import MAX_WHEEL_ANGLE

type Triple = Sequence[float]
MIRROR = np.array([1.0, -1.0, 1.0])  # takes a vector either way
# A vehicle's origin is on the ground under its middle.
EGO_FROM_ACTOR, ACTOR_FROM_EGO = pose(EGO_CENTRE), pose(-EGO_CENTRE)
FULL_STEER = math.radians(70)  # the Lincoln's wheel angle
GRAVITY = np.array([0, 0, 9.81])
DEEPEST = 1000.0  # metres that a depth picture spans


def pose_of(location: Triple, rotation: Triple) -> Array:
    """From (x, y, z) and (pitch, yaw, roll)."""
    (x, y, z), (pitch, yaw, roll) = location, map(math.radians, rotation)
    return pose(x, -y, z, roll, -pitch, -yaw)


def transform_of(matrix: Array) -> tuple[Triple, Triple]:
    """The inverse of `pose_of`."""
    # On plain floats, since the server does this for every actor on every tick.
    (xx, _, _, x), (yx, _, _, y), (zx, zy, zz, z), _ = matrix.tolist()
    angles = math.atan2(zx, math.hypot(xx, yx)), -math.atan2(yx, xx), math.atan2(zy, zz)
    return (x, -y, z), tuple(map(math.degrees, angles))


def upright(x: float, y: float, z: float, pitch: float, yaw: float) -> tuple[Triple, Triple]:
    """`transform_of` a pose with no roll, at a tenth of the cost."""
    return (x, -y, z), (-math.degrees(pitch), -math.degrees(yaw), 0.0)


def mounted_at(mount: Mount) -> tuple[Triple, Triple]:
    return transform_of(ACTOR_FROM_EGO @ mount.ego_from_sensor)


def mount_of(location: Triple, rotation: Triple) -> Mount:
    return Mount.from_matrix(EGO_FROM_ACTOR @ pose_of(location, rotation))


def mirrored_scan(points: Array) -> Array:
    """(N, 4) points of a sensor's frame, either way."""
    return points * np.array([1, -1, 1, 1], np.float32)


def carla_steer(control: Control) -> float:
    return -min(max(control.steer, -1.0), 1.0) * MAX_WHEEL_ANGLE / FULL_STEER


def control_of(throttle: float, steer: float, brake: float, hand_brake: bool) -> Control:
    return Control(throttle, 1.0 if hand_brake else brake, -steer * FULL_STEER / MAX_WHEEL_ANGLE)


def compass_of(yaw: float) -> float:
    """Clockwise from north, which is our y."""
    return (math.pi / 2 - yaw) % math.tau


def imu_reading(world_from_sensor: Array, acceleration: Array, yaw_rate: float) -> list[float]:
    """Accelerometer, gyroscope and compass, given the acceleration in the world."""
    to_local = world_from_sensor[:3, :3].T
    # A turn is mirrored the other way from a vector.
    force, turn = to_local @ (acceleration + GRAVITY) * MIRROR, -yaw_rate * to_local[:, 2] * MIRROR
    return [*force.tolist(), *turn.tolist(), compass_of(float(yaw_of(world_from_sensor)))]


def yaw_of_compass(compass: float) -> float:
    return math.pi / 2 - compass


def bgra(rgb: Array) -> Array:
    pixels = np.full((*rgb.shape[:2], 4), 255, np.uint8)
    pixels[..., :3] = rgb[..., ::-1]
    return pixels


def rgb_of(pixels: Array) -> Array:
    return np.ascontiguousarray(pixels[..., 2::-1])


def depth_picture(depth: Array) -> Array:
    """RGB, in which red is the lowest byte."""
    steps = np.rint(depth.clip(max=DEEPEST).astype(float) / DEEPEST * 0xFFFFFF).astype("<u4")
    return steps[..., None].view(np.uint8)[..., :3]


def depth_of(rgb: Array) -> Array:
    steps = rgb @ np.array([1, 1 << 8, 1 << 16])
    return np.where(steps < 0xFFFFFF, steps * (DEEPEST / 0xFFFFFF), np.inf).astype(np.float32)
