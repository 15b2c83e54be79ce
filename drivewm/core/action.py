"""Actions are (speed, curvature) pairs. Action t takes frame t to frame t + 1 along a circular arc."""

from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import Array, planar_pose, yaw_of

MAX_SPEED = 60.0
MAX_CURVATURE = 0.3
# Below this speed, pose noise swamps the turn that a car can really make.
STANDSTILL = 0.2


class Action(NamedTuple):
    speed: float  # m/s, negative in reverse
    curvature: float  # 1/m, positive to the left


def motion_of(actions: Array, duration: Array | float) -> Array:
    """(..., 3, 3) `before_from_after` for (..., 2) actions."""
    distance = actions[..., 0] * duration
    turn = distance * actions[..., 1]
    chord = distance * np.sinc(turn / (2 * np.pi))
    return planar_pose(chord * np.cos(turn / 2), chord * np.sin(turn / 2), turn)


def action_of(before_from_after: Array, duration: Array | float) -> Array:
    """The (..., 2) actions that come closest to (..., 3, 3) motions."""
    turn = yaw_of(before_from_after)
    chord = before_from_after[..., 0, 2] * np.cos(turn / 2) + before_from_after[..., 1, 2] * np.sin(turn / 2)
    distance = chord / np.sinc(turn / (2 * np.pi))
    speed = distance / duration
    curvature = np.divide(turn, distance, out=np.zeros_like(turn), where=np.abs(speed) > STANDSTILL)
    return np.stack([speed, curvature.clip(-MAX_CURVATURE, MAX_CURVATURE)], axis=-1)


def integrate(actions: Array, duration: Array | float) -> Array:
    """(..., T, 3, 3) `start_from_ego` after each of (..., T, 2) actions."""
    poses = motion_of(actions, duration)
    for step in range(1, actions.shape[-2]):
        poses[..., step, :, :] = poses[..., step - 1, :, :] @ poses[..., step, :, :]
    return poses
