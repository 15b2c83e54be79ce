"""The objects of one imagined future, each followed from frame to frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drivewm.core.action import integrate
from drivewm.core.geometry import Array
from drivewm.world.tracks import seen_from

SAME = 0.02  # metres of rounding


class Trajectories(NamedTuple):
    """N objects, in the ego frame where the future began."""

    kinds: Array  # (N,) places in KINDS
    sizes: Array  # (N, 3)
    poses: Array  # (N, 1 + T, 3) x, y and yaw; NaN while an object is not there


def trajectories(frames: Sequence[Array], actions: Array, step_s: float) -> Trajectories:
    """From the TRACK records of the present, and of each frame that (T, 2) actions led to.

    Tracks carry no names, but each one's velocity is exactly its last step.
    """
    firsts: list[np.void] = []
    poses = np.full((sum(map(len, frames)), len(frames), 3), np.nan)
    for step, (frame, start_from_ego) in enumerate(zip(frames, [np.eye(3), *integrate(actions, step_s)])):
        for track in seen_from(frame[frame["score"] > 0], np.linalg.inv(start_from_ego)):
            came_from = track["centre"][:2] - step_s * track["velocity"]
            # At the first step this looks at the last, which is still empty.
            earlier = np.flatnonzero(np.hypot(*(poses[:, step - 1, :2] - came_from).T) < SAME)
            if not len(earlier):
                firsts.append(track)
            poses[earlier[0] if len(earlier) else len(firsts) - 1, step] = *track["centre"][:2], track["yaw"]
    kinds, sizes = np.array([t["kind"] for t in firsts], int), np.array([t["size"] for t in firsts], float)
    return Trajectories(kinds, sizes.reshape(-1, 3), poses[: len(firsts)])
