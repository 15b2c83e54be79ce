"""Whether generated frames show the manoeuvre that was commanded, when it is not the one that was recorded."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.evaluation.world.registration import action_between_maps, action_between_pictures
from drivewm.evaluation.world.subject import CONTEXT, Figures, Moment, Subject, share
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


def _judged(subject: Subject, pictures: Tensor, occupancy: Tensor, speed: float) -> dict[str, str]:
    """The manoeuvre that each sensor's frames show."""
    model, step_s, seen = subject.model, subject.model.step_s, {}
    if model.rig.lidar:
        maps = pairwise(occupancy.cpu().numpy())
        seen["bev"] = [action_between_maps(*pair, model.perception.grid, step_s) for pair in maps]
    if model.rig.cameras:
        frames = pairwise(pictures[:, 0])
        seen["camera"] = [action_between_pictures(*pair, model.rig.cameras[0], step_s) for pair in frames]
    return {sensor: manoeuvre_of(np.array(actions), speed, step_s) for sensor, actions in seen.items()}


def _suits(moment: Moment) -> bool:
    return SPEEDS[0] <= moment.speed <= SPEEDS[1] and moment.steady_weather


def measure_actions(subject: Subject) -> Figures:
    model, perception, step_s = subject.model, subject.model.perception, subject.model.step_s
    steps = round(DURATION_S / step_s)
    hits: dict[str, list[bool]] = defaultdict(list)
    for number, moment in enumerate(subject.moments("actions", 0.75, steps, _suits)):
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
                verdicts.append(_judged(subject, pictures, occupancy, moment.speed))
        *told, untold = verdicts
        for sensor in untold:
            hits[f"{sensor}_obeyed"] += [verdict[sensor] == name for verdict, name in zip(told, commands)]
            hits[f"{sensor}_obeyed_untold"] += [untold[sensor] == name for name in commands]
    if not hits:
        return {}
    generations = len(next(iter(hits.values())))
    for moment in subject.moments("action judges", 2, steps, _suits):
        real = perception.read(subject.frames(moment.log, moment.frames[CONTEXT - 1 :]))
        for sensor, verdict in _judged(subject, real.images, real.relief[:, 0], moment.speed).items():
            hits[f"{sensor}_judge_accuracy"].append(verdict == manoeuvre_of(moment.recorded, moment.speed, step_s))
    counts = {"generations": generations, "real_clips": len(list(hits.values())[-1])}
    return counts | {name: share(values) for name, values in sorted(hits.items())}
