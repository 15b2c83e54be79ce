"""The returns that a LiDAR gets from the car that carries it. Left in, they would be an obstacle on the car."""

from drivewm.core.driving import EGO_FRONT, EGO_WIDTH
from drivewm.core.geometry import Array

# In the ego frame. It reaches well behind the axle, since uncalibrated scans have their origin under the LiDAR.
REAR, FRONT, SIDE = -2.5, EGO_FRONT + 0.1, EGO_WIDTH / 2 + 0.25  # with the mirrors


def without_own_returns(points: Array) -> Array:
    """Of (N, 2+) points in the ego frame, those outside the ego's outline."""
    x, y = points[:, 0], points[:, 1]
    own = (abs(y) < SIDE) & (x > REAR) & (x < FRONT)
    return points.compress(~own, axis=0) if own.any() else points
