"""The returns that a LiDAR gets from the car that carries it. Left in, they would be an obstacle on the car."""

from drivewm.core.driving import EGO_FRONT, EGO_WIDTH
from drivewm.core.geometry import Array

# In the ego frame. It reaches well behind the axle, since uncalibrated scans have their origin under the LiDAR.
REAR, FRONT, SIDE = -2.5, EGO_FRONT, EGO_WIDTH / 2
# Mirrors reach further, the more so from an origin that is off the middle, as KITTI's is. What the ego passes
# that closely still shows below them.
MIRROR_SIDE, MIRROR_LOWEST = 1.5, 0.85


def without_own_returns(points: Array) -> Array:
    """Of (N, 3+) points in the ego frame, those outside the ego's outline."""
    x, aside = points[:, 0], abs(points[:, 1])
    own = (x > REAR) & (x < FRONT) & ((aside < SIDE) | ((aside < MIRROR_SIDE) & (points[:, 2] > MIRROR_LOWEST)))
    return points.compress(~own, axis=0) if own.any() else points
