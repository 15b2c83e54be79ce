"""The label-free part of OpenPCDet's augmentation."""

import math

import numpy as np

from drivewm.core.geometry import Array, pose, transform_points


def augment(points: Array, rng: np.random.Generator) -> Array:
    """Mirror left and right, turn by up to 45 degrees and scale by up to 5%."""
    scale = rng.uniform(0.95, 1.05) * np.array([1, rng.choice([-1, 1]), 1])
    change = pose(yaw=rng.uniform(-math.pi / 4, math.pi / 4)) @ np.diag([*scale, 1])
    return np.column_stack([transform_points(change, points[:, :3]), points[:, 3:]])
