"""Sampled futures, each with the chance that the ego hits something in it."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from drivewm.core.action import integrate
from drivewm.core.driving import EGO_CENTRE, EGO_LENGTH, EGO_WIDTH
from drivewm.core.errors import InputError
from drivewm.core.forecast import MARGIN
from drivewm.core.geometry import Array, transform_points, wrap_angle
from drivewm.core.grid import BevGrid
from drivewm.core.kernels import kernel
from drivewm.core.raster import paint, rectangles
from drivewm.sim.traffic.actors import separation
from drivewm.world.config import SamplingConfig
from drivewm.world.model import TokenWorldModel
from drivewm.world.rollout import Prompt
from drivewm.world.state import TokenState
from drivewm.world.trajectories import Trajectories, trajectories

SUBSTEPS = 5
DOUBT = 0.4  # metres by which a gap may be off
BODY = np.stack(
    np.meshgrid(np.linspace(0, 1, 5) * EGO_LENGTH / 2 + EGO_CENTRE, np.linspace(-0.5, 0.5, 7) * EGO_WIDTH), -1
)


class Future(NamedTuple):
    tokens: Tensor  # (T, N)
    others: Trajectories
    risk: float


@kernel()
def _least_gap(ego: Array, others: Array, halves: Array) -> float:
    """Between the rear axle's (S, 3) poses and (N, S, 3) others."""
    least = math.inf
    for step in range(len(ego)):
        cos, sin = math.cos(ego[step, 2]), math.sin(ego[step, 2])
        body = (
            ego[step, 0] + EGO_CENTRE * cos,
            ego[step, 1] + EGO_CENTRE * sin,
            cos,
            sin,
            EGO_LENGTH / 2,
            EGO_WIDTH / 2,
        )
        for number in range(len(others)):
            x, y, yaw = others[number, step]
            if not math.isnan(x):
                other = x, y, math.cos(yaw), math.sin(yaw), halves[number, 0], halves[number, 1]
                least = min(least, separation(body, other))
    return least


def _ego_path(actions: Array, step_s: float) -> Array:
    """(T * SUBSTEPS, 3, 3)."""
    return integrate(actions.repeat(SUBSTEPS, axis=0), step_s / SUBSTEPS)


def risk_from_objects(others: Trajectories, actions: Array, step_s: float) -> float:
    moves = np.diff(others.poses, axis=1)
    moves[..., 2] = wrap_angle(2 * moves[..., 2]) / 2  # a box is the same from either end
    shares = np.arange(1, SUBSTEPS + 1)[:, None] / SUBSTEPS
    between = others.poses[:, :-1, None] + moves[:, :, None] * shares
    path = _ego_path(actions, step_s)
    ego = np.column_stack([path[:, :2, 2], np.arctan2(path[:, 1, 0], path[:, 0, 0])])
    return float(expit(-_least_gap(ego, between.reshape(-1, len(ego), 3), others.sizes / 2) / DOUBT))


def standing_scene(seen: TokenState, grid: BevGrid) -> Array:
    """(rows, columns): what the scan holds besides the tracked objects."""
    tracks = seen.tracks[0][seen.tracks[0]["score"] > 0]
    outlines = rectangles(tracks["centre"], tracks["yaw"], tracks["size"][:, :2] + MARGIN)
    return seen.maps[0, 0].cpu().numpy() * (paint(outlines, grid, 1)[0] == 0)


def risk_from_scenery(standing: Array, grid: BevGrid, actions: Array, step_s: float) -> float:
    return float(grid.sample(standing, transform_points(_ego_path(actions, step_s), BODY.reshape(-1, 2))).max())


def sample_futures(
    model: TokenWorldModel,
    seen: TokenState,
    actions: Array,
    config: SamplingConfig,
    seed: int,
    prompt: Prompt | None = None,
    edited: TokenState | None = None,
) -> list[Future]:
    """One for each of (B, T, 2) action sequences, from the `edited` state if there is one."""
    if not model.rig.lidar:
        raise InputError("this model has no LiDAR, and so cannot tell what the ego would hit")
    start, grid, step_s = edited or seen, model.perception.grid, model.step_s
    frames, standing = list(model.sample(start, actions, config, seed, prompt)), standing_scene(seen, grid)
    tokens, futures = torch.stack([frame.tokens for frame in frames], dim=1), []
    for number, own in enumerate(actions):
        others = trajectories([start.tracks[0], *(frame.tracks[number] for frame in frames)], own, step_s)
        clear = (1 - risk_from_objects(others, own, step_s)) * (1 - risk_from_scenery(standing, grid, own, step_s))
        futures.append(Future(tokens[number], others, 1 - clear))
    return futures
