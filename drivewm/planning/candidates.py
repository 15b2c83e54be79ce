"""Candidate trajectories. Four numbers, a manoeuvre, decide each."""

import math
from dataclasses import dataclass, fields
from itertools import product

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.core.route import SPACING
from drivewm.sim.controller import MAX_ACCELERATION
from drivewm.sim.goal import AHEAD, Goal
from drivewm.sim.vehicle import FULL_BRAKE

# A manoeuvre: the offset from the goal's line, the acceleration at first and later, and where to have stopped.
OFFSET, EARLY, LATE, STOP = range(4)
NO_STOP = 60.0
LOWEST = np.array([-3.0, -FULL_BRAKE, -FULL_BRAKE, 0.0])
HIGHEST = np.array([3.0, MAX_ACCELERATION, MAX_ACCELERATION, NO_STOP])
CRUISE = np.array([0.0, MAX_ACCELERATION, MAX_ACCELERATION, NO_STOP])
BRAKE = np.array([0.0, -FULL_BRAKE, -FULL_BRAKE, 0.0])
EARLY_S = 1.0
STEP_S, SUBSTEPS = 0.25, 5
GENTLE_BRAKING = 2.5


@dataclass(frozen=True)
class Candidates:
    """C trajectories of the rear axle, in the ego frame. They start now, and their steps are `STEP_S` apart."""

    manoeuvres: Array  # (C, 4)
    distances: Array  # (C, 1 + steps) along the route
    offsets: Array  # (C, 1 + steps) to its left
    speeds: Array  # (C, 1 + steps)
    poses: Array  # (C, 1 + steps, 3) x, y and yaw

    def __len__(self) -> int:
        return len(self.manoeuvres)

    def __getitem__(self, chosen: Array | list[int]) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __add__(self, other: "Candidates") -> "Candidates":
        return Candidates(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    @property
    def times(self) -> Array:
        return STEP_S * np.arange(self.speeds.shape[1])

    def actions(self, step_s: float) -> Array:
        """(C, T, 2) speed and curvature at a world model's rate."""
        steps = np.rint(np.arange(max(int(self.times[-1] / step_s), 1) + 1) * step_s / STEP_S).astype(int)
        steps = steps.clip(max=len(self.times) - 1)
        moved, turned = np.diff(self.distances[:, steps]), np.diff(self.poses[:, steps, 2])
        return np.stack([moved / step_s, (turned / moved.clip(0.1)).clip(-0.3, 0.3)], axis=-1)


@kernel()
def _speed_profiles(manoeuvres: Array, start: float, allowed: Array, steps: int) -> tuple[Array, Array]:
    distances, speeds = np.zeros((len(manoeuvres), 1 + steps)), np.full((len(manoeuvres), 1 + steps), start)
    tick = STEP_S / SUBSTEPS
    for number in range(len(manoeuvres)):
        distance, speed, stop = 0.0, start, manoeuvres[number, STOP]
        for count in range(steps * SUBSTEPS):
            push = manoeuvres[number, EARLY if count * tick < EARLY_S else LATE]
            limit = allowed[min(int(distance / SPACING), len(allowed) - 1)]
            room = stop - distance - speed * tick
            if stop < NO_STOP and speed**2 > 2 * GENTLE_BRAKING * room - 0.2:
                push = min(push, -(speed**2) / (2 * room)) if room > 0.05 else -FULL_BRAKE
            push = max(min(push, max((limit - speed) / tick, -GENTLE_BRAKING)), -FULL_BRAKE)
            later = max(speed + push * tick, 0.0)
            distance, speed = distance + tick * (speed + later) / 2, later
            distances[number, 1 + count // SUBSTEPS], speeds[number, 1 + count // SUBSTEPS] = distance, speed
    return distances, speeds


def sideways(goal: Goal, speed: float, offset: Array, along: Array) -> Array:
    """Metres to the route's left at `along`, on a line that leaves as the ego stands and settles on `offset`."""
    length = 6 + speed
    share, slope = (along / length).clip(max=1), math.tan(min(max(-goal.yaw[0], -1.0), 1.0))
    error = goal.offset - goal.swerve[0] - offset
    askew = slope - (goal.swerve[1] - goal.swerve[0]) / SPACING
    settling = (1 - share) ** 2 * (error * (1 + 2 * share) + askew * length * share)
    return np.interp(along, AHEAD, goal.swerve) + offset + settling


def roll_out(manoeuvres: Array, goal: Goal, speed: float, horizon_s: float) -> Candidates:
    manoeuvres = manoeuvres.clip(LOWEST, HIGHEST)
    distances, speeds = _speed_profiles(manoeuvres, float(speed), goal.speeds, round(horizon_s / STEP_S))
    offsets, further = (sideways(goal, speed, manoeuvres[:, :1], distances + ahead) for ahead in (0, 0.2))
    yaw = np.interp(distances, AHEAD, goal.yaw) + np.arctan2(further - offsets, 0.2)
    poses = np.concatenate([goal.place(distances, offsets), yaw[..., None]], axis=-1)
    return Candidates(manoeuvres, distances, offsets, speeds, poses)


def proposals(goal: Goal, count: int, rng: np.random.Generator) -> Array:
    """(count, 4) manoeuvres: a lattice of speed profiles, stops and offsets, filled up with random ones."""
    pushes = (MAX_ACCELERATION, 1.0, 0.0, -1.0, -2.0, -3.5, -5.5)
    lattice = [
        BRAKE,
        *((offset, push, push, NO_STOP) for offset, push in product((0, -0.5, 0.5), pushes)),
        *((0, early, late, NO_STOP) for early, late in product(pushes[::2], repeat=2) if early != late),
        *((0, *CRUISE[EARLY:STOP], stop) for stop in (goal.stop, 0.5, 1, 2, 3, 4.5, 6, 8, 11, 14, 18, 23)),
    ]
    random = rng.uniform((-1, -5, -5, 0), (1, 4, 4, 2 * NO_STOP), (count - len(lattice), 4))
    random[:, OFFSET] *= rng.choice((0, 0.5, 1.5), len(random))
    return np.concatenate([lattice, random]).clip(LOWEST, HIGHEST)
