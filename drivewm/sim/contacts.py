"""What the ego touches, and whether that stops it."""

import math

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.traffic.actors import CYCLIST, EGO, PEDESTRIAN, Rectangle, outline, separation


@kernel()
def find_contacts(
    actors: Array, solids: Array, before: Rectangle, after: Rectangle, z: float
) -> tuple[Array, float]:
    """What the ego's outline `after` a move overlaps, and the speed that this leaves it.

    Actors are given by number, and (N, 7) `solids`, which are rectangles with a height, by number after them.
    A move that digs deeper into something heavy is held to that thing's speed; one that pulls away is free.
    """
    touched, count, top_speed = np.empty(16, np.int64), 0, math.inf
    for number in range(1, len(actors) + len(solids)):
        if number < len(actors):
            actor = actors[number]
            if actor.role < EGO or abs(actor.x - after[0]) > 8 or abs(actor.z - z) > 2:
                continue
            other, heavy = outline(actor), not CYCLIST <= actor.kind <= PEDESTRIAN
            speed = max(actor.speed * (actor.cos * after[2] + actor.sin * after[3]), 0.0)
        else:
            row = number - len(actors)
            if abs(solids[row, 0] - after[0]) > solids[row, 4] + solids[row, 5] + 3 or abs(solids[row, 6] - z) > 4:
                continue
            other = (
                solids[row, 0],
                solids[row, 1],
                solids[row, 2],
                solids[row, 3],
                solids[row, 4],
                solids[row, 5],
            )
            heavy, speed = True, 0.0
        gap = separation(after, other)
        if gap < 0 and count < len(touched):
            touched[count] = number
            count += 1
            if heavy and gap < separation(before, other) - 1e-9:
                top_speed = min(top_speed, speed)
    return touched[:count], top_speed
