"""From a log's frame to what the encoder is given: merged sweeps, in the grid's axes, augmented, as voxels."""

from typing import NamedTuple

import numpy as np

from drivewm.core.boxes import move_boxes
from drivewm.core.geometry import Array, move_cloud, pose
from drivewm.core.log import Log
from drivewm.lidar.config import AugmentConfig, VoxelConfig
from drivewm.lidar.ground import Ground
from drivewm.lidar.own_returns import without_own_returns
from drivewm.lidar.voxels import Voxels, voxelise

OLDEST_SWEEP_S = 1.0


def merge_sweeps(log: Log, index: int, count: int) -> Array:
    """The last `count` sweeps, each moved into this frame. With a count above one, time lag is a fifth column."""
    if count == 1:
        return without_own_returns(log.points(index))
    ego_from_world, sweeps = np.linalg.inv(log.world_from_ego[index]), []
    for past in range(index, max(index - count, -1) if log.has_poses else index - 1, -1):
        lag = log.times[index] - log.times[past]
        if lag > OLDEST_SWEEP_S:
            break
        points = without_own_returns(log.points(past))
        if lag:
            points = move_cloud(ego_from_world @ log.world_from_ego[past], points)
        sweeps.append(np.pad(points, ((0, 0), (0, 1)), constant_values=lag))
    return np.concatenate(sweeps)


def draw_augmentation(config: AugmentConfig, rng: np.random.Generator) -> Array:
    """A 4x4 change of mirrors, a turn, a scale and a shift: the label-free part of OpenPCDet's augmentation."""
    mirrors = np.where((rng.random(2) < 0.5) & (config.mirror_x, config.mirror_y), -1, 1)
    scale = 1 + rng.uniform(-config.scale, config.scale)
    x, y = rng.uniform(-config.shift, config.shift, 2)
    return pose(x, y, yaw=rng.uniform(-config.turn, config.turn)) @ np.diag([*scale * mirrors, scale, 1])


class Scan(NamedTuple):
    points: Array  # in the grid's axes
    voxels: Voxels
    grid_from_ego: Array  # augmentation included
    ground: Ground | None  # that heights are measured from, if they are

    def boxes(self, boxes: Array) -> Array:
        """Boxes of the ego frame, in the grid's axes."""
        return move_boxes(self.grid_from_ego, self._raised(boxes, -1))

    def ego_boxes(self, boxes: Array) -> Array:
        """Boxes of the grid's axes, in the ego frame."""
        return self._raised(move_boxes(np.linalg.inv(self.grid_from_ego), boxes), 1)

    def _raised(self, boxes: Array, sign: int) -> Array:
        if self.ground:
            boxes = boxes.copy()
            boxes["centre"][:, 2] += sign * self.ground.height_at(np.ascontiguousarray(boxes["centre"]))
        return boxes


def scan_of(
    points: Array,
    config: VoxelConfig,
    grid_from_ego: Array = np.eye(4),  # noqa: B008
    rng: np.random.Generator | None = None,
) -> Scan:
    """From points of the ego frame that hold none of the ego's own returns."""
    ground = Ground.under(points) if config.levelled else None
    if ground:
        heights = points[:, 2] - ground.height_at(points)
        kept = heights >= config.lower[2]
        points = points.compress(kept, axis=0)
        points[:, 2] = heights[kept]
    points = move_cloud(grid_from_ego, points)
    points[:, 3] *= config.full_intensity
    return Scan(points, voxelise(points, config, rng), grid_from_ego, ground)


def prepare_scan(
    log: Log,
    index: int,
    config: VoxelConfig,
    augment: AugmentConfig | None = None,
    rng: np.random.Generator | None = None,
) -> Scan:
    """For training, pass both `augment` and `rng`."""
    assert log.rig.lidar
    points = merge_sweeps(log, index, config.sweeps)
    if config.label_view_only and (camera := log.label_camera(index)):
        points = points.compress(camera.sees(points), axis=0)
    grid_from_ego = np.linalg.inv(log.rig.lidar.mount.ego_from_sensor) if config.axes == "lidar" else np.eye(4)
    if augment and rng:
        grid_from_ego = draw_augmentation(augment, rng) @ grid_from_ego
    return scan_of(points, config, grid_from_ego, rng)
