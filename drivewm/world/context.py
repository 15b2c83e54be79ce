"""The frames of a log that lead up to a future."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from drivewm.core.action import action_of
from drivewm.core.checkpoint import Run
from drivewm.core.errors import InputError
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.rig import Rig
from drivewm.data.clips import TIME_TOLERANCE, Span, motions
from drivewm.data.readers import open_data
from drivewm.data.resampling import resampled_frame
from drivewm.data.sensors import nearest
from drivewm.world.commands import CRUISING_SPEED, RECORDED, USUAL_STEPS, actions_for
from drivewm.world.config import WorldConfig


def find_log(data: str | Path, wanted: int | str) -> Log:
    return log_among(open_data(data).logs, wanted, data)


def log_among(logs: Sequence[Log], wanted: int | str, data: str | Path) -> Log:
    """By its name, or its number from 0."""
    if named := [log for log in logs if log.name == wanted]:
        return named[0]
    if not str(wanted).isdecimal():
        raise InputError(f"{data}: has no log called {wanted}; the first is {logs[0].name}")
    if int(wanted) >= len(logs):
        raise InputError(f"{data}: has {len(logs)} logs, so log {wanted} is past the last")
    return logs[int(wanted)]


def context_indices(log: Log, start: int, shape: WorldConfig, run: Run) -> list[int]:
    """The first frames from `start` on that are enough of a past for the model."""
    if not log.has_poses and start < len(log) and run.has("latent-actions"):
        from drivewm.world.families.latent_actions import infer_poses, load_latent_actions

        infer_poses(load_latent_actions(run), log, start, (shape.history + 1) * shape.step_s)
    clips = Span(log, start, len(log)).clips(shape.history + 1, shape.step_s)
    if not len(clips):
        raise InputError(
            f"{log.name}: has no {shape.history + 1} frames {shape.step_s:g} s apart from frame {start} on"
        )
    return clips[0].tolist()


def context_from(log: Log, start: int, shape: WorldConfig, rig: Rig, run: Run) -> list[Frame]:
    return [resampled_frame(log, index, rig) for index in context_indices(log, start, shape, run)]


def check_frame(log: Log, index: int) -> None:
    if not 0 <= index < len(log):
        raise InputError(f"{log.name}: has frames 0 to {len(log) - 1}, and no frame {index}")


def steps_from(log: Log, index: int, steps: int, step_s: float) -> list[int]:
    """Up to `steps` frames after `index`, or before it for a negative `step_s`, as far as none is missing."""
    check_frame(log, index)
    found = nearest(log.times, log.times[index] + step_s * np.arange(1, steps + 1), TIME_TOLERANCE * abs(step_s))
    return found[np.logical_and.accumulate(found >= 0)].tolist()


def last_speed(context: Sequence[Frame]) -> float:
    if not context:
        return CRUISING_SPEED
    before, last = context[-2:]
    return float(np.linalg.norm((last.world_from_ego - before.world_from_ego)[:2, 3]) / (last.time - before.time))


def plan_for(
    command: str,
    log: Log | None,
    index: int,
    speed: float,
    steps: int | None,
    step_s: float,
    codes: Array | None = None,
) -> Array:
    """(steps, 2) actions from frame `index` on. Recorded ones come from the log's poses, and the last holds."""
    if command.strip().lower() != RECORDED:
        return actions_for(command, speed, steps, step_s, codes)
    if log is None or not log.has_poses:
        lack = f"{log.name} has no poses" if log else "there is no --data"
        raise InputError(f"action {command!r}: follows a log's poses, and {lack}")
    steps = steps or USUAL_STEPS
    later = steps_from(log, index, steps, step_s)
    recorded = (
        action_of(motions(log.world_from_ego[[index, *later]]), step_s) if later else np.array([[speed, 0.0]])
    )
    return np.pad(recorded, ((0, steps - len(recorded)), (0, 0)), mode="edge")
