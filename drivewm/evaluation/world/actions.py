"""Whether generated frames show the manoeuvre that was commanded, when it is not the one that was recorded."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.evaluation.world.inverse_dynamics import trained_inverse_dynamics
from drivewm.evaluation.world.registration import action_between_maps
from drivewm.evaluation.world.subject import CONTEXT, Figures, Need, Subject, Unmeasurable, share
from drivewm.world.commands import MANOEUVRES, UNTOLD, actions_for
from drivewm.world.film import stack_tokens

DURATION_S = 3.0
SPEEDS = (4.0, 7.0)  # from which all five manoeuvres differ, and stay within a town's speeds
TURN, SPEED_CHANGE = 0.5, 2.5  # radians in all, and m/s by the second half


def manoeuvre_of(actions: Array, speed: float, step_s: float) -> str:
    turn, change = actions.prod(1).sum() * step_s, np.median(actions[len(actions) // 2 :, 0]) - speed
    if abs(turn) > TURN:
        return "left" if turn > 0 else "right"
    return "straight" if abs(change) < SPEED_CHANGE else "accelerate" if change > 0 else "brake"


def _clear_cut(actions: Array, speed: float, step_s: float) -> bool:
    """As far from the thresholds as every command is."""
    return (
        len(
            {
                manoeuvre_of(actions * (1, bend), speed + change, step_s)
                for bend in (0.6, 1.6)
                for change in (-1, 1)
            }
        )
        == 1
    )


class Judges:
    def __init__(self, subject: Subject) -> None:
        self.model = subject.model
        self.camera = trained_inverse_dynamics(subject) if subject.model.rig.cameras else None
        if self.camera is None and not self.model.rig.lidar:
            raise Unmeasurable("no training log has a clip in steady weather to teach the judge of pictures")

    def __call__(self, pictures: Tensor, occupancy: Tensor, speed: float) -> dict[str, str]:
        """The manoeuvre that each sensor's frames show."""
        grid, step_s, seen = self.model.perception.grid, self.model.step_s, {}
        if self.model.rig.lidar:
            seen["bev"] = np.array(
                [action_between_maps(*pair, grid, step_s) for pair in pairwise(occupancy.numpy())]
            )
        if self.camera is not None:
            seen["camera"] = self.camera.actions(pictures[:, 0])
        return {sensor: manoeuvre_of(actions, speed, step_s) for sensor, actions in seen.items()}


SUITABLE = Need(
    f"the ego at {SPEEDS[0]:g} to {SPEEDS[1]:g} m/s in steady weather",
    lambda moment: SPEEDS[0] <= moment.speed <= SPEEDS[1] and moment.steady_weather,
)


def measure_actions(subject: Subject) -> Figures:
    model, perception, step_s = subject.model, subject.model.perception, subject.model.step_s
    steps = round(DURATION_S / step_s)
    moments, judges = subject.moments("actions", 0.75, steps, SUITABLE), Judges(subject)
    hits: dict[str, list[bool]] = defaultdict(list)
    for number, moment in enumerate(moments):
        real = perception.read(subject.frames(moment.log, moment.frames[CONTEXT - 1 :]))
        recorded, state = manoeuvre_of(moment.recorded, moment.speed, step_s), subject.state(moment)
        commands = [name for name in MANOEUVRES if name != recorded]
        verdicts = []
        for names in (commands, [UNTOLD]):
            actions = np.stack([actions_for(name, moment.speed, steps, step_s) for name in names])
            imagined = model.sample(
                state, actions, subject.sampling, subject.seed + number, steered=names is commands
            )
            for tokens in stack_tokens(imagined):
                pictures = torch.cat([real.images[:1], perception.preview(tokens).cpu()])
                occupancy = torch.cat([real.relief[:1, 0], perception.decode(tokens).maps[:, 0].cpu()])
                verdicts.append(judges(pictures, occupancy, moment.speed))
        *told, untold = verdicts
        for sensor in untold:
            hits[f"{sensor}_obeyed"] += [verdict[sensor] == name for verdict, name in zip(told, commands)]
            hits[f"{sensor}_obeyed_untold"] += [untold[sensor] == name for name in commands]
    counts = Counter(generations=len(next(iter(hits.values()))))
    for moment in subject.moments("action judges", 4, steps, SUITABLE):
        real = perception.read(subject.frames(moment.log, moment.frames[CONTEXT - 1 :]))
        recorded = manoeuvre_of(moment.recorded, moment.speed, step_s)
        for suffix in ("", "_clear_cut") if _clear_cut(moment.recorded, moment.speed, step_s) else ("",):
            counts[f"real_clips{suffix}"] += 1
            for sensor, verdict in judges(real.images, real.relief[:, 0], moment.speed).items():
                hits[f"{sensor}_judge_accuracy{suffix}"].append(verdict == recorded)
    return {**counts, **{name: share(values) for name, values in sorted(hits.items())}}
