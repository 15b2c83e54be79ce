"""Where each actor is about to go, as a privileged agent is told."""

import math

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.traffic.actors import DRIVER, GLIDER, WALKER
from drivewm.sim.traffic.plans import advance
from drivewm.sim.traffic.right_of_way import asking_distance
from drivewm.sim.traffic.walkers import goal_of

STEP_S = 0.25
STEPS = 41
ACCELERATING_S = 2.0


@kernel()
def foresee(actors: Array, lanes: Array, points: Array) -> Array:
    """(actors, STEPS, 3) x, y and yaw. It moves `actors`, so pass a copy."""
    futures = np.empty((len(actors), STEPS, 3))
    for number in range(len(actors)):
        actor = actors[number]
        remaining = 0.0
        if actor.role == DRIVER:
            refused = actor.stop_line < asking_distance(actor.speed) - 1
            remaining = max(actor.stop_line, 0.0) if refused else math.inf
        elif actor.role == GLIDER:
            remaining = math.inf
        elif actor.role == WALKER:
            x, y, _ = goal_of(actor, lanes, points)
            remaining = math.hypot(x - actor.x, y - actor.y)
        for step in range(STEPS):
            futures[number, step, 0], futures[number, step, 1], futures[number, step, 2] = (
                actor.x,
                actor.y,
                actor.yaw,
            )
            if actor.acceleration < -1 or (step * STEP_S < ACCELERATING_S and actor.speed < actor.cruise):
                actor.speed = max(actor.speed + actor.acceleration * STEP_S, 0.0)
            distance = min(actor.speed * STEP_S, remaining)
            remaining -= distance
            if distance > 0 and actor.role == DRIVER:
                remaining = remaining if advance(actor, lanes, points, distance) else 0.0
            else:
                actor.x += distance * actor.cos
                actor.y += distance * actor.sin
    return futures
