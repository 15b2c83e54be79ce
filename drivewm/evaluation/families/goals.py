"""Whether planning towards a goal frame takes the ego to where that frame was taken."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from drivewm.core.driving import TICK, Control, Observation
from drivewm.data.recording import Recording
from drivewm.planning.goal_frames import GoalSeeker, holding
from drivewm.sim.collection import branch
from drivewm.sim.expert import TOP_SPEED
from drivewm.sim.simulator import EmbeddedSimulator, Snapshot
from drivewm.world.families.jepa_ac import JepaAc

STEPS, REACHED = 3, 2.0  # metres
CHANGE, TIGHTEST = 4.0, 0.06  # of the speed, and the curvature, that lead to a goal


def _driven(
    simulator: EmbeddedSimulator, start: Snapshot, seconds: float, act: Callable[[Observation], Control]
) -> Observation:
    seen = simulator.restore(start).observation
    for _ in range(round(seconds / TICK)):
        seen = simulator.step(act(seen)).observation
    return seen


def measure_goals(model: JepaAc, logs: Sequence[Recording], seed: int = 0) -> dict[str, float]:
    """A goal in each log: where a random speed and turn lead from a random moment. The baseline keeps going."""
    rng, rig, misses = np.random.default_rng(seed), model.rig.model_copy(update={"rate_hz": 1 / model.step_s}), []
    for log in logs:
        simulator, tick = branch(
            log, int(rng.choice(np.flatnonzero(log.times % model.step_s < TICK / 2))), rig=rig
        )
        drive, speed = partial(_driven, simulator, simulator.save(), STEPS * model.step_s), tick.observation.speed
        slowest, fastest = np.clip([speed - CHANGE, speed + CHANGE], 0, TOP_SPEED)
        action = rng.uniform((slowest, -TIGHTEST), (fastest, TIGHTEST))
        goal = drive(partial(holding, action))
        assert goal.frame
        ends = drive(GoalSeeker(model, goal.frame).act), drive(partial(holding, np.array([speed, 0])))
        misses.append([np.linalg.norm((end.world_from_ego - goal.world_from_ego)[:2, 3]) for end in ends])
    figures = {"goals": float(len(misses))}
    for suffix, values in zip(("", "_of_carrying_on"), np.array(misses).T):
        figures |= {f"goal_error_m{suffix}": values.mean(), f"goals_reached{suffix}": (values < REACHED).mean()}
    return {name: round(float(value), 3) for name, value in figures.items()}
