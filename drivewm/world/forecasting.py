"""From the heads to a forecast: where objects go, and what that leaves occupied."""

import numpy as np
import torch
from torch import Tensor

from drivewm.core.action import integrate
from drivewm.core.errors import InputError
from drivewm.core.forecast import BevGrid
from drivewm.core.geometry import Array, transform_points, yaw_of
from drivewm.core.raster import paint, rectangles
from drivewm.world.alignment import move
from drivewm.world.dynamics import Dynamics
from drivewm.world.paths import Paths, Plan
from drivewm.world.state import TokenState

BLUR = 3.5  # width of the even spread that is about as wide as a Laplace distribution of scale one
MARGIN = 1.0  # metres that an object's returns may lie outside its box, both sides together
UNLIKELY = 0.02


def forecast_paths(model: Dynamics, state: TokenState, actions: Array, text: Tensor, told: bool) -> Paths:
    """The paths of the tracks of B states. The last of the (B, T, 2) actions is held to the horizon."""
    if state.hidden is None or state.hints is None:
        raise InputError("objects have no paths until the model has observed a frame")
    horizon = model.config.horizon
    actions = np.pad(actions[:, :horizon], ((0, 0), (0, max(horizon - actions.shape[1], 0)), (0, 0)), mode="edge")
    places = text.new_tensor(integrate(actions, model.config.step_s)[..., :2, 2])
    plan = Plan(state.past.action[:, -1, 0], places, torch.full((len(places),), told, device=text.device))
    return model.forecast_paths(state.hidden, state.hints, state.past.tracks[:, -1], text, plan)


def paint_paths(paths: Paths, tracks: Array, shown: Array, now_from_ego: Array, grid: BevGrid) -> Array:
    """(B, T, rows, columns): the chance that an object covers each cell, in the frame that the ego has reached.

    Only the (B, tracks) that are `shown` count.
    """
    (futures, steps), ego_from_now = now_from_ego.shape[:2], np.linalg.inv(now_from_ego)
    poses, spreads = (part[..., :steps, :].movedim(3, 1).cpu().numpy() for part in (paths.poses, paths.spreads))
    chances = (paths.modes.softmax(-1) * paths.real.sigmoid()[..., None]).cpu().numpy()
    chances *= (shown & (tracks["score"] > 0))[..., None] & (chances > UNLIKELY)
    shapes = rectangles(
        transform_points(ego_from_now[:, :, None], poses[..., :2]),
        poses[..., 2] + yaw_of(ego_from_now)[..., None, None],
        tracks["size"][:, None, :, None],
        np.arange(futures * steps).reshape(futures, steps, 1, 1),
        chances[:, None],
    )
    shapes["end_blur"], shapes["side_blur"] = np.moveaxis(BLUR * spreads, -1, 0)
    return paint(shapes, grid, futures * steps).reshape(futures, steps, grid.rows, grid.columns)


def on_the_move(paths: Paths, tracks: Array) -> Array:
    """(B, tracks) bool: it is expected to leave its place."""
    shifts = np.linalg.norm(paths.poses[..., -1, :2].cpu().numpy() - tracks["centre"][:, :, None, :2], axis=-1)
    return ((shifts > MARGIN) * paths.modes.softmax(-1).cpu().numpy()).sum(-1) > 0.5


def moved_copies(raster: Tensor, now_from_ego: Array, grid: BevGrid) -> Array:
    """(B, rows, columns) maps of the present, as seen from each of (B, T, 3, 3) poses."""
    poses = raster.new_tensor(now_from_ego).flatten(0, 1)
    moved = move(raster.repeat_interleave(now_from_ego.shape[1], 0)[:, None], poses, grid)
    return moved.reshape(*now_from_ego.shape[:2], grid.rows, grid.columns).cpu().numpy()


def standing_scene(state: TokenState, moving: Array, grid: BevGrid) -> Tensor:
    """(B, rows, columns): the present occupancy, without the (B, tracks) that are `moving`."""
    tracks, futures = state.tracks.repeat(len(moving), 0), np.arange(len(moving))[:, None]
    shapes = rectangles(
        tracks["centre"], tracks["yaw"], tracks["size"] + MARGIN, futures, moving & (tracks["score"] > 0)
    )
    return state.maps[:, 0] * state.maps.new_tensor(paint(shapes, grid, len(moving)) == 0)
