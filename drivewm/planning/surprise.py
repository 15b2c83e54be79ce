"""Surprise: by how much the world model's chance of a crash has risen in the last second.

The likelihood of whole frames mostly measures rain and house fronts, so it finds no hazards.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from drivewm.core.errors import InputError
from drivewm.core.geometry import arc_lengths, flatten, interpolate, yaw_of
from drivewm.core.log import Log
from drivewm.data.clips import TIME_TOLERANCE, frames_at_rate, log_actions
from drivewm.data.resampling import resampled_frame
from drivewm.planning.candidates import STEP_S, Candidates
from drivewm.planning.risk import object_risk, raster_risk
from drivewm.world.model import TokenWorldModel
from drivewm.world.state import TokenState

BEFORE_S, HELD_S = 1.0, 1.5  # the speed is the highest of the last HELD_S, so that braking hides no danger
REACH, BEYOND = 1.0, 200.0  # metres before the bumper that count as a crash; and that a log's path runs on


def _carrying_on(log: Log, index: int, speed: float, horizon_s: float) -> Candidates:
    """Along the path that the ego really took, at a steady speed."""
    later = log.world_from_ego[index : np.searchsorted(log.times, log.times[index] + 60)]
    path = flatten(np.linalg.inv(later[0]) @ later)
    points = np.concatenate([path[:, :2, 2], [path[-1, :2] @ (BEYOND, 0, 1)]])
    yaw = np.unwrap(yaw_of(path))
    distances = speed * np.arange(0, horizon_s + STEP_S / 2, STEP_S)
    poses = interpolate(distances, arc_lengths(points), np.column_stack([points, np.append(yaw, yaw[-1])]))
    return Candidates(
        np.zeros((1, 4)), distances[None], 0 * distances[None], np.full((1, len(poses)), speed), poses[None]
    )


def _danger(model: TokenWorldModel, state: TokenState, plan: Candidates) -> float:
    forecast, reach = (
        model.imagine(state, plan.actions(model.step_s), react=False),
        np.full_like(plan.speeds, REACH),
    )
    if forecast.objects is None:
        return float(raster_risk(plan, forecast, model.step_s, reach).max())
    return float(object_risk(plan, forecast.objects, model.step_s, reach, berth=0).max(initial=0))


def surprises(model: TokenWorldModel, log: Log) -> Iterator[tuple[int, float]]:
    """Each frame at the model's rate, with a value from zero to one."""
    if not log.has_poses:
        raise InputError(f"{log.name}: has no poses, which surprise needs")
    step_s, times, speeds = model.step_s, log.times, log_actions(log)[:, 0]
    state, dangers = None, deque[float](maxlen=max(round(BEFORE_S / step_s), 1))
    for index in frames_at_rate(times, step_s).tolist():
        if state and state.frame and times[index] - state.frame.time > (1 + 2 * TIME_TOLERANCE) * step_s:
            state = None
            dangers.clear()
        state = model.observe(resampled_frame(log, index, model.rig), state)
        speed = speeds[np.searchsorted(times, times[index] - HELD_S) : index].max(initial=0)
        danger = min(
            _danger(model, state, _carrying_on(log, index, speed, model.dynamics.config.horizon * step_s)), 1
        )
        yield index, max(danger - dangers[0], 0.0) if len(dangers) == dangers.maxlen else 0.0
        dangers.append(danger)
