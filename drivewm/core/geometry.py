"""Rigid transforms. Right-handed: x forward, y left, z up; metres and radians."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def rotation(cosines: Any, sines: Any) -> list[list[Any]]:
    """The rows of Rz(yaw) Ry(pitch) Rx(roll), from those of roll, pitch and yaw, as numbers or as arrays."""
    (cr, cp, cy), (sr, sp, sy) = cosines, sines
    return [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
        [-sp, cp * sr, cp * cr],
    ]


def pose(x: float = 0, y: float = 0, z: float = 0, roll: float = 0, pitch: float = 0, yaw: float = 0) -> Array:
    """The 4x4 transform with rotation Rz(yaw) Ry(pitch) Rx(roll). Positive pitch is nose down."""
    first, second, third = rotation(map(math.cos, (roll, pitch, yaw)), map(math.sin, (roll, pitch, yaw)))
    return np.array([[*first, x], [*second, y], [*third, z], [0.0, 0.0, 0.0, 1.0]])


def euler_angles(transform: Array) -> tuple[Array, Array, Array]:
    """Roll, pitch and yaw of (..., 4, 4) transforms, as `pose` takes them."""
    roll = np.arctan2(transform[..., 2, 1], transform[..., 2, 2])
    pitch = np.arctan2(-transform[..., 2, 0], np.hypot(transform[..., 0, 0], transform[..., 1, 0]))
    return roll, pitch, yaw_of(transform)


def yaw_of(transform: Array) -> Array:
    """Heading of (..., 4, 4) or planar (..., 3, 3) transforms."""
    return np.arctan2(transform[..., 1, 0], transform[..., 0, 0])


def planar_pose(x: Array, y: Array, yaw: Array) -> Array:
    """(..., 3, 3) transforms in the ground plane."""
    cos, sin, zero = np.cos(yaw), np.sin(yaw), np.zeros_like(yaw)
    rows = np.stack([cos, -sin, x, sin, cos, y, zero, zero, zero + 1], axis=-1)
    return rows.reshape(*np.shape(yaw), 3, 3)


def flatten(transform: Array) -> Array:
    """The planar part of (..., 4, 4) transforms."""
    return planar_pose(transform[..., 0, 3], transform[..., 1, 3], yaw_of(transform))


def transform_points(a_from_b: Array, points: Array) -> Array:
    """Move (..., N, D) points by (..., D + 1, D + 1) transforms, keeping their precision."""
    a_from_b = a_from_b.astype(points.dtype)
    return points @ a_from_b[..., :-1, :-1].swapaxes(-1, -2) + a_from_b[..., None, :-1, -1]


def move_cloud(a_from_b: Array, cloud: Array) -> Array:
    """A copy of (N, 3+) points with x, y and z moved. It avoids BLAS, whose threads would spin against torch's."""
    columns = np.array(cloud.T, order="C")
    columns[:3] = np.einsum("ij,jn->in", a_from_b[:3, :3].astype(cloud.dtype), columns[:3]) + a_from_b[
        :3, 3:
    ].astype(cloud.dtype)
    return np.ascontiguousarray(columns.T)


def poses_from_quaternions(wxyz: Array, translations: Array) -> Array:
    """(..., 4, 4) transforms."""
    w, x, y, z = np.moveaxis(wxyz / np.linalg.norm(wxyz, axis=-1, keepdims=True), -1, 0)
    rows = (
        (1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        (2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        (2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    )
    poses = np.zeros((*np.shape(w), 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = (
        np.moveaxis(np.array(rows), (0, 1), (-2, -1)),
        translations,
        1,
    )
    return poses


def wrap_angle(angle: Any) -> Any:
    """The same angle in [-pi, pi)."""
    return (angle + math.pi) % math.tau - math.pi


def arc_lengths(points: Array) -> Array:
    """Distance along an (N, D) polyline to each of its points."""
    return np.concatenate([[0.0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def interpolate(at: Array, known: Array, values: Array) -> Array:
    """`np.interp` for (N, D) values."""
    return np.stack([np.interp(at, known, column) for column in values.T], axis=-1)


def headings(points: Array) -> Array:
    """Unwrapped direction of an (N, D) polyline at each of its points."""
    tangent = np.gradient(points[:, :2], axis=0)
    return np.unwrap(np.arctan2(tangent[:, 1], tangent[:, 0]))


def leftward(yaw: Array) -> Array:
    """(..., 2) unit vectors to the left of each heading."""
    return np.stack([-np.sin(yaw), np.cos(yaw)], axis=-1)
