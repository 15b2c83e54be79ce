"""Boxes as peaks on a grid, and back (CenterPoint, arXiv 2006.11275)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.batch import divisor
from drivewm.core.boxes import make_boxes
from drivewm.core.geometry import Array, wrap_angle
from drivewm.core.grid import BevGrid

# Offset x and y in cells, z, log length, width and height, then the heading.
# A box looks much the same from either end, so its axis (sin and cos of twice the yaw) and its front are apart.
BOX_VALUES = 10
MAX_BOXES = 200
LOWEST_SCORE = 0.02
SAME_OBJECT = 0.6  # centres nearer than this share of a box's width are one object


class Targets(NamedTuple):
    heat: Tensor  # (classes, rows, columns)
    values: Tensor  # (BOX_VALUES, rows, columns)
    weight: Tensor  # (rows, columns): where `values` count; each box's weights add up to one


def encode_boxes(boxes: Array, classes: Sequence[str], grid: BevGrid) -> Targets:
    """Boxes are also learned from the cells round their peak, since a prediction may peak one cell off."""
    heat = np.zeros((len(classes), grid.rows, grid.columns), np.float32)
    values, weight = np.zeros((BOX_VALUES, *heat.shape[1:]), np.float32), np.zeros_like(heat[0])
    (xs, ys), (rows, columns, inside) = grid.cell_centres(), grid.locate(boxes["centre"])
    for box, row, column in zip(boxes[inside], rows[inside], columns[inside]):
        spread = max(0.8, 0.25 * np.sqrt(box["size"][:2].prod() / (grid.cell_x * grid.cell_y)))
        down, across = (
            np.exp(-0.5 * ((np.arange(n) - at) / spread) ** 2)
            for n, at in ((grid.rows, row), (grid.columns, column))
        )
        bump, channel = np.outer(down, across), heat[classes.index(box["label"].decode())]
        np.maximum(channel, bump, out=channel)
        share = np.where(bump > 0.3, bump, 0)
        near = np.nonzero(share / share.sum() > weight)
        (x, y, z), yaw = box["centre"], box["yaw"]
        shape = [z, *np.log(box["size"].clip(0.05)), np.sin(2 * yaw), np.cos(2 * yaw), np.sin(yaw), np.cos(yaw)]
        values[:2, near[0], near[1]] = (x - xs[near[1]]) / grid.cell_x, (y - ys[near[0]]) / grid.cell_y
        values[2:, near[0], near[1]], weight[near] = np.array(shape)[:, None], share[near] / share.sum()
    return Targets(*map(torch.from_numpy, (heat, values, weight)))


def centre_losses(logits: Tensor, values: Tensor, targets: Targets) -> dict[str, Tensor]:
    """CenterNet's focal loss on the heat, and L1 on the boxes, each for one box."""
    peaks, probability = targets.heat == 1, logits.sigmoid()
    missed = (1 - probability).square() * F.logsigmoid(logits)
    imagined = (1 - targets.heat) ** 4 * probability.square() * F.logsigmoid(-logits)
    count = divisor(peaks.sum())
    heat = -torch.where(peaks, missed, imagined).sum() / count
    box = ((values - targets.values).abs().sum(1) * targets.weight).sum() / count
    return {"loss": heat + 0.25 * box, "heat": heat, "box": box}


def decode_boxes(
    heat: Tensor, values: Tensor, classes: Sequence[str], grid: BevGrid, lowest_score: float = LOWEST_SCORE
) -> Array:
    """One sample's boxes, best first, from probabilities."""
    peaks = (heat * (heat == F.max_pool2d(heat, 3, stride=1, padding=1))).flatten()
    scores, places = (part.cpu().numpy() for part in peaks.topk(min(MAX_BOXES, len(peaks))))
    kind, row, column = np.unravel_index(places[scores > lowest_score], heat.shape)
    dx, dy, z, *log_size, sin2, cos2, sin, cos = values.cpu().numpy()[:, row, column]
    axis, (xs, ys) = np.arctan2(sin2, cos2) / 2, grid.cell_centres()
    boxes = make_boxes(
        np.stack([xs[column] + dx * grid.cell_x, ys[row] + dy * grid.cell_y, z], axis=1),
        size=np.exp(np.stack(log_size, axis=1).clip(-3, 4)),
        yaw=wrap_angle(axis + np.pi * (np.sin(axis) * sin + np.cos(axis) * cos < 0)),
        label=np.array([name.encode() for name in classes])[kind],
        score=scores[scores > lowest_score],
    )
    gaps = np.linalg.norm(boxes["centre"][:, None, :2] - boxes["centre"][:, :2], axis=2)
    repeats = (gaps < SAME_OBJECT * boxes["size"][:, 1]) & (kind[:, None] == kind)
    return boxes[~np.tril(repeats, -1).any(axis=1)]
