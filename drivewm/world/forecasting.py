"""From the path head to a forecast's objects."""

import numpy as np
import torch
from torch import Tensor

from drivewm.core.action import integrate
from drivewm.core.errors import InputError
from drivewm.core.forecast import Objects
from drivewm.core.geometry import Array
from drivewm.world.dynamics import Dynamics
from drivewm.world.paths import NARROWEST, Paths, Plan, direction, field
from drivewm.world.state import TokenState


def forecast_paths(model: Dynamics, state: TokenState, actions: Array, text: Tensor, told: bool) -> Paths:
    """The paths of the tracks of B states. The last of the (B, T, 2) actions is held to the horizon."""
    if state.hidden is None or state.hints is None:
        raise InputError("objects have no paths until the model has observed a frame")
    horizon = model.config.horizon
    actions = np.pad(actions[:, :horizon], ((0, 0), (0, max(horizon - actions.shape[1], 0)), (0, 0)), mode="edge")
    places = text.new_tensor(integrate(actions, model.config.step_s)[..., :2, 2])
    plan = Plan(state.past.action[:, -1, 0], places, torch.full((len(places),), told, device=text.device))
    tracks = state.past.tracks[:, -1]
    paths = model.forecast_paths(state.hidden, state.hints, tracks, text, plan)
    return _at_held_speeds(paths, tracks, model.config.step_s)


def _at_held_speeds(paths: Paths, tracks: Tensor, step_s: float) -> Paths:
    """An object whose speed is held is certainly there, and the model decides only how it turns."""
    held, centre, velocity, yaw = (
        field(tracks, name)[:, :, None, None] for name in ("held", "centre", "velocity", "yaw")
    )
    if not held.any():
        return paths
    speed = velocity.norm(dim=-1, keepdim=True)
    yaw = torch.where(speed > 0, paths.poses[..., 2:], yaw)
    places = centre[..., :2] + (speed * step_s * direction(yaw[..., 0])).cumsum(-2)
    return paths._replace(
        poses=torch.where(held > 0, torch.cat([places, yaw], dim=-1), paths.poses),
        spreads=paths.spreads.masked_fill(held * (speed == 0) > 0, NARROWEST),
        real=paths.real.masked_fill(held.flatten(1) > 0, torch.inf),
    )


def _lasting(values: Array, first: Array | float, steps: int) -> Array:
    """(..., horizon, D) values that follow `first`, cut to `steps` or carried on as in their last step."""
    before = values[..., -2:-1, :] if values.shape[-2] > 1 else first
    beyond = np.arange(1, steps - values.shape[-2] + 1, dtype=values.dtype)[:, None]
    later = values[..., -1:, :] + beyond * (values[..., -1:, :] - before)
    return np.concatenate([values[..., :steps, :], later], axis=-2)


def objects_of(tracks: Array, paths: Paths, steps: int) -> Objects:
    """Of one frame's TRACK records, and their paths in B futures of any number of steps."""
    taken = tracks["score"] > 0
    chances = paths.modes.softmax(-1) * paths.real.sigmoid()[..., None]
    poses, spreads = (part.cpu().numpy()[:, taken] for part in (paths.poses, paths.spreads))
    tracks = tracks[taken]
    now = np.column_stack([tracks["centre"][:, :2], tracks["yaw"]])
    return Objects(
        kinds=tracks["kind"].astype(int),
        sizes=tracks["size"][:, :2],
        now=now,
        velocities=tracks["velocity"],
        poses=_lasting(poses, now[:, None, None], steps),
        spreads=_lasting(spreads, NARROWEST, steps).clip(NARROWEST),
        chances=chances.cpu().numpy()[:, taken],
    )
