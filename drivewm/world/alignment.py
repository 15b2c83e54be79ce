"""Ego motion is known, so the past is moved into the predicted frame and the model need not learn to."""

import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.grid import BevGrid


def move(maps: Tensor, past_from_now: Tensor, grid: BevGrid) -> Tensor:
    """Resample (B, C, rows, columns) maps over `grid`'s extent, at any resolution, into the present frame."""
    half_x, half_y = grid.columns * grid.cell_x / 2, grid.rows * grid.cell_y / 2
    metres_from_unit = past_from_now.new_tensor(
        [[half_x, 0, grid.x_min + half_x], [0, half_y, grid.y_min + half_y], [0, 0, 1]]
    )
    with torch.autocast(maps.device.type, enabled=False):  # half precision would misplace cells
        affine = metres_from_unit.inverse() @ past_from_now @ metres_from_unit
        places = F.affine_grid(affine[:, :2], list(maps.shape), align_corners=False)
        return F.grid_sample(maps.float(), places, align_corners=False)


def recent(values: Tensor, history: int) -> list[Tensor]:
    """For the last T of (B, history + T, ...) frames, the frame 1, 2, ... `history` steps before each."""
    return [values[:, history - lag : values.shape[1] - lag] for lag in range(1, history + 1)]


def aligned_history(maps: Tensor, motion: Tensor, history: int, grid: BevGrid) -> Tensor:
    """(B, history + T, C, rows, columns) to (B * T, history * C, rows, columns), newest first."""
    past_from_now = motion[:, history:]
    moved = []
    for past, earlier_motion in zip(recent(maps, history), recent(motion, history)):
        moved.append(move(past.flatten(0, 1), past_from_now.flatten(0, 1), grid))
        with torch.autocast(maps.device.type, enabled=False):
            past_from_now = earlier_motion @ past_from_now
    return torch.cat(moved, dim=1)
