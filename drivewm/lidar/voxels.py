"""Points to voxels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.lidar.config import VoxelConfig


class Voxels(NamedTuple):
    features: Tensor  # (N, 4) mean x, y, z and intensity
    coordinates: Tensor  # (N, 4) int64 sample, z, y, x
    samples: int


def voxelise(points: Array, config: VoxelConfig, rng: np.random.Generator | None = None) -> Voxels:
    """Average each voxel's points. Past the caps, `rng` picks what stays; without it the choice is fixed."""
    rng = rng or np.random.default_rng(0)
    x, y, z = (np.floor((points[:, axis] - config.lower[axis]) / config.size[axis]) for axis in range(3))
    depth, rows, columns = config.shape
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows) & (z >= 0) & (z < depth)
    order = rng.permutation(np.flatnonzero(inside))
    keys = np.ravel_multi_index([axis[order].astype(np.int64) for axis in (z, y, x)], config.shape)
    # Breaking ties by position gives a stable order from the much faster unstable sort.
    keys, position = np.divmod(np.sort(keys * len(keys) + np.arange(len(keys))), max(len(keys), 1))
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    counts = np.diff(starts, append=len(keys))
    if len(starts) > config.max_voxels:
        kept = np.sort(rng.choice(len(starts), config.max_voxels, replace=False))
        starts, counts = starts[kept], counts[kept]
    counts = counts.clip(max=config.max_points)

    totals = np.zeros((len(starts), points.shape[1]), dtype=np.float32)
    for rank in range(counts.max(initial=0)):
        filled = np.flatnonzero(counts > rank)
        totals[filled] += points[order[position[starts[filled] + rank]]]
    coordinates = np.stack([np.zeros_like(starts), *np.unravel_index(keys[starts], config.shape)], axis=1)
    features = totals / counts[:, None].astype(np.float32)
    return Voxels(torch.from_numpy(features), torch.from_numpy(coordinates), 1)


def batch_voxels(scans: Sequence[Voxels]) -> Voxels:
    coordinates = [scan.coordinates + torch.tensor([number, 0, 0, 0]) for number, scan in enumerate(scans)]
    return Voxels(torch.cat([scan.features for scan in scans]), torch.cat(coordinates), len(scans))
