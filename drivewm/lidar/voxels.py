"""Points to voxels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.lidar.config import VoxelConfig


class Voxels(NamedTuple):
    features: Tensor  # (N, features) means of x, y, z, intensity and any time lag, unless they are levelled
    coordinates: Tensor  # (N, 4) int64 sample, z, y, x, sorted
    samples: int


def voxelise(points: Array, config: VoxelConfig, rng: np.random.Generator | None = None) -> Voxels:
    """Average each voxel's points. Past the caps, `rng` picks what stays; without it the choice is fixed."""
    most = config.max_voxels if rng else config.max_voxels_in_use or config.max_voxels
    rng = rng or np.random.default_rng(0)
    lower, size = np.array(config.lower, np.float32), np.array(config.size, np.float32)
    entries = np.sort(_entries(points, lower, size, config.shape))
    features, coordinates = _average(points, entries, config.shape, config.max_points, rng.random())
    if len(features) > most:
        kept = np.sort(rng.choice(len(features), most, replace=False))
        features, coordinates = features[kept], coordinates[kept]
    if config.levelled:
        features = _local_features(features, coordinates, lower, size)
    return Voxels(torch.from_numpy(features), torch.from_numpy(coordinates), 1)


def _local_features(means: Array, coordinates: Array, lower: Array, size: Array) -> Array:
    """Each mean's place inside its voxel, its height, and the way to the ego, which tells what side is seen.

    Intensity is left out, since no two LiDARs agree on it. A time lag stays.
    """
    inside = 2 * (means[:, :2] - lower[:2]) / size[:2] - 2 * coordinates[:, [3, 2]] - 1
    distance = np.hypot(means[:, :1], means[:, 1:2]).clip(1)
    parts = [inside, means[:, 2:3], means[:, :2] / distance, 40 / (20 + distance), means[:, 4:]]
    return np.concatenate(parts, axis=1, dtype=np.float32)


@kernel()
def _entries(points: Array, lower: Array, size: Array, shape: tuple[int, int, int]) -> Array:
    """For each point in range, its voxel's number times the number of points, plus its own."""
    entries, count = np.empty(len(points), np.int64), 0
    for index in range(len(points)):
        x = (points[index, 0] - lower[0]) / size[0]
        y = (points[index, 1] - lower[1]) / size[1]
        z = (points[index, 2] - lower[2]) / size[2]
        if 0 <= x < shape[2] and 0 <= y < shape[1] and 0 <= z < shape[0]:
            entries[count] = ((int(z) * shape[1] + int(y)) * shape[2] + int(x)) * len(points) + index
            count += 1
    return entries[:count]


@kernel()
def _average(
    points: Array, entries: Array, shape: tuple[int, int, int], most: int, phase: float
) -> tuple[Array, Array]:
    """A voxel with too many points takes an even spread of them, starting at `phase`."""
    features, coordinates = (
        np.zeros((len(entries), points.shape[1]), np.float32),
        np.zeros((len(entries), 4), np.int64),
    )
    count = start = 0
    while start < len(entries):
        key, stop = entries[start] // len(points), start + 1
        while stop < len(entries) and entries[stop] < (key + 1) * len(points):
            stop += 1
        taken = min(stop - start, most)
        for rank in range(taken):
            index = entries[
                start + min(int((rank + phase) * (stop - start) / taken), stop - start - 1)
            ] - key * len(points)
            for column in range(points.shape[1]):
                features[count, column] += points[index, column] / np.float32(taken)
        rest, coordinates[count, 3] = divmod(key, shape[2])
        coordinates[count, 1], coordinates[count, 2] = divmod(rest, shape[1])
        count, start = count + 1, stop
    return features[:count], coordinates[:count]


def batch_voxels(scans: Sequence[Voxels]) -> Voxels:
    coordinates = [scan.coordinates + torch.tensor([number, 0, 0, 0]) for number, scan in enumerate(scans)]
    return Voxels(torch.cat([scan.features for scan in scans]), torch.cat(coordinates), len(scans))
