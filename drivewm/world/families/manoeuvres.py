"""What the agents that learn from reward choose: a push and a side, held for one step.

A push of one is the most that the controller accelerates. A side of one is the lane to the left.
"""

from itertools import product

import numpy as np

from drivewm.core.geometry import Array
from drivewm.sim.controller import MAX_ACCELERATION
from drivewm.world.families.view import LANE_WIDTH, STEP_S, Place

PUSHES = (1.0, 0.0, -1.0, -2.5)
MANOEUVRES = np.array([(push, side) for side, push in product((0, 1), PUSHES)], np.float32)
AIM = 8.0  # metres ahead, where the ego's heading tells which lane it is making for
STILL = 0.05  # m/s


def manoeuvres_between(places: Place, rng: np.random.Generator | None = None) -> Array:
    """(..., T - 1, 2): what was done between (..., T) places.

    A harder push does the same at a standstill or at the speed limit, and so does any side. With `rng`, one of
    those is drawn, or a model would never learn that they change nothing.
    """
    _, offset, heading, speed, allowed = (np.asarray(values)[..., 1:] for values in places)
    push = (np.diff(places.speed) / STEP_S / MAX_ACCELERATION).clip(min(PUSHES), max(PUSHES))
    side = ((offset + AIM * np.sin(heading)) / LANE_WIDTH).clip(-1, 1)
    side = np.where(abs(offset) + AIM * abs(np.sin(heading)) < LANE_WIDTH / 3, 0, side)
    if rng:
        drawn = MANOEUVRES[rng.integers(len(MANOEUVRES), size=push.shape)]
        push = np.where(speed < STILL, np.minimum(push, drawn[..., 0]), push)
        push = np.where(abs(speed - allowed) < 0.3, np.maximum(push, drawn[..., 0]), push)
        side = np.where(np.diff(places.along) < 4 * STILL, drawn[..., 1], side)
    return np.stack([push, side], axis=-1, dtype="f4")
