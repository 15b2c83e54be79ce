"""Whether imagined risk ranks the branches in which the simulator's ego really crashes."""

from collections import defaultdict

import numpy as np
import torch

from drivewm.core.action import integrate
from drivewm.core.driving import TICK, Tick
from drivewm.core.geometry import Array, flatten, transform_points
from drivewm.core.rig import Rig
from drivewm.data.recording import Recording
from drivewm.evaluation.world.subject import Figures, Subject, Unmeasurable
from drivewm.planning.futures import risk_from_objects, risk_from_scenery, sample_futures, standing_scene
from drivewm.sim.collection import branch
from drivewm.sim.controller import track
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.training.metrics import auc
from drivewm.world.commands import MANOEUVRES, actions_for
from drivewm.world.state import TokenState
from drivewm.world.trajectories import Trajectories

FUTURES, SECONDS = 2, 3.0


def _contacts(simulator: EmbeddedSimulator, tick: Tick, actions: Array, step_s: float) -> set[str]:
    """The kinds of thing that the ego hits first when a controller drives the actions."""
    held = np.concatenate([actions.repeat(4, axis=0), np.tile((5.0, 0.0), (20, 1))])
    path = transform_points(flatten(tick.observation.world_from_ego), integrate(held, step_s / 4)[:, :2, 2])
    middles = (np.arange(len(actions)) + 0.5) * step_s
    for count in range(round(len(actions) * step_s / TICK)):
        wanted = float(np.interp(count * TICK + 0.3, middles, actions[:, 0]))  # ahead by the pedals' lag
        tick = simulator.step(track(tick.observation, path, wanted))
        if tick.contacts:
            return {contact.kind for contact in tick.contacts}
    return set()


def _coasting(state: TokenState, steps: int, step_s: float, share: float) -> Trajectories:
    """Each object keeps a share of its velocity."""
    tracks = state.tracks[0][state.tracks[0]["score"] > 0]
    moves = share * step_s * np.arange(steps + 1)[:, None] * np.pad(tracks["velocity"], ((0, 0), (0, 1)))[:, None]
    now = np.column_stack([tracks["centre"][:, :2], tracks["yaw"]])
    return Trajectories(tracks["kind"], tracks["size"].astype(float), now[:, None] + moves)


def measure_risk(subject: Subject) -> Figures:
    """Every named manoeuvre from random moments. The model is told the commands, and not what they led to."""
    model, scores, hits = subject.model, defaultdict[str, list[float]](list), list[set[str]]()
    step_s, grid, steps = model.step_s, model.perception.grid, round(SECONDS / model.step_s)
    moments = subject.moments("risk", 2, 0, spans=subject.recordings())
    for seed, moment in enumerate(moments, subject.seed):
        assert isinstance(moment.log, Recording)
        simulator, tick = branch(moment.log, moment.now, subject.maps, rig=Rig())
        if tick.contacts:
            continue
        snapshot, state = simulator.save(), subject.state(moment)
        plans = np.stack([actions_for(name, max(moment.speed, 0), steps, step_s) for name in MANOEUVRES])
        hits += [_contacts(simulator, simulator.restore(snapshot), plan, step_s) for plan in plans]
        futures = sample_futures(model, state, plans.repeat(FUTURES, axis=0), subject.sampling, seed)
        scores[""] += np.reshape([future.risk for future in futures], (-1, FUTURES)).mean(1).tolist()
        for plan in plans:
            clear = 1 - risk_from_scenery(standing_scene(state, grid), grid, plan, step_s)
            for name, share in (("_of_constant_velocity", 1), ("_of_frozen_present", 0)):
                others = _coasting(state, steps, step_s, share)
                scores[name].append(1 - clear * (1 - risk_from_objects(others, plan, step_s)))
    crashed = torch.tensor([bool(kinds) for kinds in hits])
    if crashed.all() or not crashed.any():
        raise Unmeasurable(f"{int(crashed.sum())} of {len(hits)} branches crash, and it needs both outcomes")
    rates = crashed.view(-1, len(MANOEUVRES)).double().mean(0)
    scores["_of_manoeuvre_alone"] = rates.repeat(len(hits) // len(MANOEUVRES)).tolist()
    no_scenery = torch.tensor(["static" not in kinds for kinds in hits])
    figures: Figures = {"branches": len(hits), "crashes": int(crashed.sum())}
    figures["crashes_with_road_users"] = int(crashed[no_scenery].sum())
    for name, values in scores.items():
        risks = torch.tensor(values, dtype=torch.float64)
        figures[f"auc{name}"] = round(auc(risks, crashed), 3)
        if crashed[no_scenery].any():
            figures[f"road_user_auc{name}"] = round(auc(risks[no_scenery], crashed[no_scenery]), 3)
    return figures
