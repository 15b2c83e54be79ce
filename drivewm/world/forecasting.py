"""From the path head to a forecast's objects."""

import numpy as np
import torch
from torch import Tensor

from drivewm.core.action import integrate
from drivewm.core.errors import InputError
from drivewm.core.forecast import Objects
from drivewm.core.geometry import Array
from drivewm.world.dynamics import Dynamics
from drivewm.world.paths import Paths, Plan
from drivewm.world.state import TokenState


def forecast_paths(model: Dynamics, state: TokenState, actions: Array, text: Tensor, told: bool) -> Paths:
    """The paths of the tracks of B states. The last of the (B, T, 2) actions is held to the horizon."""
    if state.hidden is None or state.hints is None:
        raise InputError("objects have no paths until the model has observed a frame")
    horizon = model.config.horizon
    actions = np.pad(actions[:, :horizon], ((0, 0), (0, max(horizon - actions.shape[1], 0)), (0, 0)), mode="edge")
    places = text.new_tensor(integrate(actions, model.config.step_s)[..., :2, 2])
    plan = Plan(state.past.action[:, -1, 0], places, torch.full((len(places),), told, device=text.device))
    return model.forecast_paths(state.hidden, state.hints, state.past.tracks[:, -1], text, plan)


def objects_of(tracks: Array, paths: Paths, steps: int) -> Objects:
    """Of one frame's TRACK records, and their paths in B futures."""
    taken = tracks["score"] > 0
    chances = paths.modes.softmax(-1) * paths.real.sigmoid()[..., None]
    poses, spreads = (part[..., :steps, :].cpu().numpy()[:, taken] for part in (paths.poses, paths.spreads))
    tracks = tracks[taken]
    return Objects(
        kinds=tracks["kind"].astype(int),
        sizes=tracks["size"][:, :2],
        now=np.column_stack([tracks["centre"][:, :2], tracks["yaw"]]),
        velocities=tracks["velocity"],
        poses=poses,
        spreads=spreads,
        chances=chances.cpu().numpy()[:, taken],
    )
