"""A model of views as a `WorldModel`, on the token model's frozen encoders."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from drivewm.core.action import integrate
from drivewm.core.errors import InputError
from drivewm.core.forecast import MARGIN, Forecast, WorldModel
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, flatten, transform_points, wrap_angle, yaw_of
from drivewm.core.raster import paint, rectangles
from drivewm.sim.goal import AHEAD
from drivewm.world.families.latent import LatentModel
from drivewm.world.families.manoeuvres import manoeuvres_between
from drivewm.world.families.view import MOVING, STEP_S, TRACKS, Place, Sight, shapes_of, sight_of
from drivewm.world.perception import Perception
from drivewm.world.signal_reader import SignalReader
from drivewm.world.tracks import TRACK, follow


class ViewState(NamedTuple):
    world_from_ego: Array
    maps: Array  # occupancy, drivable area and stop lines
    tracks: Array
    signal: Array
    sight: Sight
    latent: Tensor


class ViewWorldModel(WorldModel[ViewState]):
    def __init__(self, perception: Perception, reader: SignalReader, network: LatentModel) -> None:
        self.perception, self.reader, self.network = perception, reader, network
        self.rig, self.step_s = perception.rig, STEP_S

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self.perception.device)

    @torch.inference_mode()
    def observe(self, frame: Frame, state: ViewState | None) -> ViewState:
        if frame.course is None:
            raise InputError(f"the frame at {frame.time:g} s has no route, which this model needs")
        percept, signal = self.perception.see([frame]), self.reader.of_frame(frame)
        motion = flatten(np.linalg.inv((state or frame).world_from_ego) @ frame.world_from_ego)
        tracks = follow(state.tracks if state else np.zeros(TRACKS, TRACK), percept.objects[0], motion, STEP_S)
        sight = sight_of(frame.course, frame.world_from_ego, tracks, signal)
        action = manoeuvres_between(Place(*np.array([state.sight.place if state else sight.place, sight.place]).T))
        latent = self.network.absorb(state and state.latent, self._tensor(action), self._tensor(sight.view[None]))
        return ViewState(frame.world_from_ego, percept.maps[0, :3].cpu().numpy(), tracks, signal, sight, latent)

    @torch.inference_mode()
    def imagine(self, state: ViewState, actions: Array, react: bool = True) -> Forecast:
        """The predicted views' road users, in the present scan less what is moving. They always react."""
        grid, now_from_ego = self.perception.grid, integrate(actions, STEP_S)
        places = _places(state.sight, actions, now_from_ego)
        latent, views = state.latent.expand(len(actions), -1), []
        for action in self._tensor(manoeuvres_between(places)).unbind(1):
            latent = self.network.advance(latent, action)
            views.append(self.network.view(latent))
        along = np.asarray(places.along)[:, 1:]
        shapes = shapes_of(torch.stack(views, dim=1).cpu().numpy(), state.sight.road, along)
        ego_from_now = np.linalg.inv(now_from_ego)
        centres = transform_points(ego_from_now, np.stack([shapes["x"], shapes["y"]], axis=-1))
        shapes["x"], shapes["y"] = np.moveaxis(centres, -1, 0)
        shapes["yaw"] += yaw_of(ego_from_now)[..., None]
        shapes["layer"] = np.arange(along.size).reshape(*along.shape, 1)
        others = paint(shapes, grid, along.size).reshape(*along.shape, grid.rows, grid.columns)

        moving = state.tracks[np.hypot(*state.tracks["velocity"].T) > MOVING]
        left = paint(rectangles(moving["centre"], moving["yaw"], moving["size"] + MARGIN), grid)[0] > 0
        return Forecast(
            grid,
            now_from_ego,
            np.maximum(others, grid.moved(state.maps[0] * ~left, now_from_ego)),
            drivable=state.maps[1],
            stop_lines=state.maps[2],
            signal=softmax(state.signal[:-1]),
            stop_line_m=float(state.signal[-1]),
        )


def _places(sight: Sight, actions: Array, now_from_ego: Array) -> Place:
    """(B, 1 + T): now, and after each action. `along` counts from here."""
    located = sight.road.locate(now_from_ego[..., :2, 2].reshape(-1, 2))
    along, offset, yaw = (part.reshape(actions.shape[:2]) for part in located)
    means = np.pad(actions[..., 0], ((0, 0), (0, 1)), mode="edge")  # an action's speed is that of mid-step
    speed, allowed = (means[:, :-1] + means[:, 1:]) / 2, np.interp(along, AHEAD, sight.road.speeds)
    later = along, offset, wrap_angle(yaw_of(now_from_ego) - yaw), speed, allowed
    return Place(*(np.insert(then, 0, now, axis=1) for now, then in zip(sight.place._replace(along=0.0), later)))
