"""A small street to scan, for tests that write their own data sets."""

import numpy as np

from drivewm.core.geometry import move_cloud, pose

HEIGHT = 1.7


def street(count=600, seed=0):
    """(N, 4) points in the ego frame: flat ground, a wall 6 m to the right, and intensities up to 0.7."""
    rng = np.random.default_rng(seed)
    ground = rng.uniform((-20, -20, -0.01, 0), (20, 20, 0.01, 0.7), (count * 2 // 3, 4))
    wall = rng.uniform((-10, -6, 0, 0), (10, -6, 3.5, 0.7), (count - len(ground), 4))
    return rng.permutation(np.concatenate([ground, wall])).astype("f4")


def scan(count=600, seed=0, mount=None):
    """The street as a LiDAR sees it: by default a level one, `HEIGHT` above the ground."""
    return move_cloud(np.linalg.inv(pose(z=HEIGHT) if mount is None else mount), street(count, seed))


def scan_among_kiosks(world_from_sensor, seed, town=0):
    """A scan that shows motion. Each seed gives other points of the same walls."""
    corners, rng = np.random.default_rng(town).uniform(-25, 25, (30, 2)), np.random.default_rng(seed)
    walls = np.zeros((3000, 4))
    walls[:, :2], walls[:, 2:] = rng.choice(corners, len(walls)), rng.uniform(0, (3, 0.7), (len(walls), 2))
    walls[np.arange(len(walls)), rng.integers(2, size=len(walls))] += rng.uniform(0, 2.5, len(walls))
    ground = rng.uniform((-25, -25, 0, 0), (25, 25, 0.01, 0.7), (2000, 4))
    return move_cloud(np.linalg.inv(world_from_sensor), np.concatenate([walls, ground])).astype("f4")
