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


def paint_paths(paths: Paths, tracks: Array, now_from_ego: Array, grid: BevGrid) -> Array:
    """(B, T, rows, columns): the chance that an object covers each cell, in the frame that the ego has reached."""
    (futures, steps), ego_from_now = now_from_ego.shape[:2], np.linalg.inv(now_from_ego)
    poses, spreads = (part[..., :steps, :].movedim(3, 1).cpu().numpy() for part in (paths.poses, paths.spreads))
    chances = (paths.modes.softmax(-1) * paths.real.sigmoid()[..., None]).cpu().numpy()
    chances *= (tracks["score"] > 0)[..., None] & (chances > UNLIKELY)
    shapes = rectangles(
        transform_points(ego_from_now[:, :, None], poses[..., :2]),
        poses[..., 2] + yaw_of(ego_from_now)[..., None, None],
        tracks["size"][:, None, :, None],
        np.arange(futures * steps).reshape(futures, steps, 1, 1),
        chances[:, None],
    )
    shapes["end_blur"], shapes["side_blur"] = np.moveaxis(BLUR * spreads, -1, 0)
    return paint(shapes, grid, futures * steps).reshape(futures, steps, grid.rows, grid.columns)


def footprints(tracks: Array, grid: BevGrid, margin: float = 0.0) -> Array:
    """(rows, columns) cover of one frame's tracks."""
    return paint(
        rectangles(tracks["centre"], tracks["yaw"], tracks["size"] + margin, 0, tracks["score"] > 0), grid
    )[0]


def moved_copies(raster: Tensor, now_from_ego: Array, grid: BevGrid) -> Array:
    """A (rows, columns) map of the present, as seen from each of (B, T, 3, 3) poses."""
    poses = raster.new_tensor(now_from_ego).flatten(0, 1)
    moved = move(raster.expand(len(poses), 1, -1, -1), poses, grid)
    return moved.reshape(*now_from_ego.shape[:2], grid.rows, grid.columns).cpu().numpy()


def standing_scene(state: TokenState, grid: BevGrid) -> Tensor:
    """The present occupancy without the tracked objects."""
    occupancy = state.maps[0, 0]
    return occupancy * occupancy.new_tensor(footprints(state.tracks[0], grid, MARGIN) == 0)
