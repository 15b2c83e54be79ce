"""Pairs of simulator branches in which another vehicle answers what the ego does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from drivewm.core.action import action_of
from drivewm.core.driving import TICK, Control, Tick
from drivewm.core.forecast import VEHICLE
from drivewm.core.geometry import Array, transform_points
from drivewm.core.progress import track
from drivewm.core.rig import Rig
from drivewm.data.clips import motions
from drivewm.data.recording import Recording
from drivewm.evaluation.world.subject import Figures, Moment, Subject, Unmeasurable, share
from drivewm.sim.blind import Blind
from drivewm.sim.collection import branch
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.training.path_labels import match_labels
from drivewm.training.scene_labels import known_objects

APART = 2.0  # metres between a vehicle's two ends, for it to have reacted
EVERY = 5  # frames between tries, so that pairs are not near copies
STOPPING = 0.6  # of the brake


class Branch(NamedTuple):
    actions: Array
    ends: dict[int, Array]  # each object's last place, in the frame where the branch began
    crashed: bool


def _drive(simulator: EmbeddedSimulator, tick: Tick, stop: bool, steps: int, step_s: float) -> Branch:
    """Follow the route, or brake to a stop on it."""
    driver, poses, crashed = Blind(), [tick.observation.world_from_ego], False
    for _ in range(steps):
        for _ in range(round(step_s / TICK)):
            control = driver.act(tick.observation)
            tick = simulator.step(Control(0.0, STOPPING, control.steer) if stop else control)
            crashed |= bool(tick.contacts)
        poses.append(tick.observation.world_from_ego)
    boxes = simulator.labels()
    places = transform_points(np.linalg.inv(poses[0]) @ poses[-1], boxes["centre"].astype(float))[:, :2]
    return Branch(action_of(motions(np.stack(poses)), step_s), dict(zip(boxes["track"].tolist(), places)), crashed)


def _pairs(subject: Subject) -> Iterator[tuple[Moment, list[Branch]]]:
    model, spans = subject.model, subject.recordings()
    for span in track(spans, "reactions", len(spans)):
        assert isinstance(span.log, Recording)
        (simulator, _), done = branch(span.log, 0, subject.maps, rig=Rig()), 0
        for moment in list(subject.all_moments(0, [span]))[::EVERY]:
            controls = span.log.controls[done : round(span.log.times[moment.now] / TICK)].tolist()
            for control in controls:
                simulator.step(Control(*control))
            snapshot, done = simulator.save(), done + len(controls)
            steps = model.dynamics.config.horizon
            pair = [
                _drive(simulator, simulator.restore(snapshot), stop, steps, model.step_s) for stop in (False, True)
            ]
            simulator.restore(snapshot)
            if not any(side.crashed for side in pair):
                yield moment, pair


def measure_reactions(subject: Subject) -> Figures:
    """Among the vehicles that the model perceives. Both branches of a pair count, so chance scores one half."""
    hits: dict[bool, list[bool]] = {True: [], False: []}
    for moment, (going, stopping) in _pairs(subject):
        boxes, kinds = known_objects(moment.log.boxes(moment.now))
        ends = {n: np.stack([going.ends[n], stopping.ends[n]]) for n in going.ends.keys() & stopping.ends.keys()}
        reacting = {n for n, (first, second) in ends.items() if np.linalg.norm(first - second) > APART}
        in_reach = (kinds == VEHICLE) & subject.model.perception.grid.locate(boxes["centre"])[2]
        candidates = in_reach & np.isin(boxes["track"], list(reacting))
        if not candidates.any():
            continue
        state = subject.state(moment)
        matches = match_labels(state.tracks[0], boxes, kinds)
        places = np.flatnonzero((matches >= 0) & candidates[matches])
        if not len(places):
            continue
        truth = np.stack([ends[number] for number in boxes["track"][matches[places]].tolist()], axis=1)
        for told, scores in hits.items():
            paths = subject.model.paths(state, np.stack([going.actions, stopping.actions]), told)
            expected = (
                (paths.modes.softmax(-1)[..., None] * paths.poses[..., -1, :2]).sum(2).cpu().numpy()[:, places]
            )
            errors = np.linalg.norm(expected[:, None] - truth, axis=-1).sum(-1)
            scores += (errors.argmin(1) == [0, 1]).tolist()
    if not hits[True]:
        raise Unmeasurable("no vehicle that the model perceives in the held-out logs reacts to the ego's braking")
    return {
        "pairs": len(hits[True]) // 2,
        "closer_to_own_branch": share(hits[True]),
        "closer_to_own_branch_untold": share(hits[False]),
    }
