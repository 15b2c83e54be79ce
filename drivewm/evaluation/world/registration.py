"""The ego's motion between two frames, by trying every arc. It learns nothing."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.action import motion_of
from drivewm.core.forecast import BevGrid
from drivewm.core.geometry import Array, transform_points
from drivewm.core.rig import Camera
from drivewm.data.resampling import cropped_camera
from drivewm.world.warp import warp

SPEEDS, CURVATURES = np.arange(0, 16.1, 0.5), np.arange(-0.16, 0.161, 0.01)
# One way of standing still is enough.
CANDIDATES = np.array([(speed, curvature) for speed in SPEEDS for curvature in (CURVATURES if speed else [0])])
SMALL = (32, 64)  # pictures are compared at this size


def action_between_maps(before: Array, after: Array, grid: BevGrid, step_s: float) -> Array:
    """From two (rows, columns) occupancies."""
    rows, columns = np.nonzero(after > 0.25)
    xs, ys = grid.cell_centres()
    points = np.stack([xs[columns], ys[rows]], axis=1).astype(np.float32)
    row, column, inside = grid.locate(transform_points(motion_of(CANDIDATES, step_s), points))
    overlap = gaussian_filter(before, 0.7)[row, column] * inside * after[rows, columns]
    return CANDIDATES[(overlap.sum(1) / inside.sum(1).clip(1)).argmax()]


def action_between_pictures(before: Tensor, after: Tensor, camera: Camera, step_s: float) -> Array:
    """From two (3, H, W) pictures."""
    height = max(round(SMALL[1] * camera.height / camera.width), 2)
    before, after = F.adaptive_avg_pool2d(torch.stack([before, after]).mean(1, keepdim=True), (height, SMALL[1]))
    motions = before.new_tensor(motion_of(CANDIDATES, step_s))
    moved, in_view = warp(
        before.expand(len(motions), -1, -1, -1), motions, cropped_camera(camera, height, SMALL[1])
    )
    difference = ((moved - after).abs() * in_view).sum((1, 2, 3)) / in_view.sum((1, 2, 3)).clamp(min=1)
    return CANDIDATES[int(difference.argmin())]
