"""ROS's tree of coordinate frames, from a bag's transforms and pose topics."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from drivewm.core.geometry import Array, interpolate, poses_from_quaternions

STILL = 1e-6
LONGEST_GAP_S = 1.0  # between two poses, for one to be interpolated
OVERHANG_S = 0.1  # past the first or the last pose


class Link(NamedTuple):
    """Where a frame is in its parent."""

    topic: str
    parent: str
    rows: Array  # (N, 8) rising seconds, and the quaternion and translation at each

    @property
    def moves(self) -> bool:
        return "static" not in self.topic and bool(np.ptp(self.rows[:, 1:], axis=0).max() > STILL)

    def at(self, seconds: Array) -> Array:
        """(N, 4, 4) `parent_from_child`, and NaN where the link was not being published."""
        known, poses = self.rows[:, 0], np.tile(np.eye(4), (len(seconds), 1, 1))
        if not self.moves:
            return poses @ poses_from_quaternions(self.rows[-1, 1:5], self.rows[-1, 5:])
        within = seconds.clip(known[0], known[-1])
        poses[:, :3, :3] = Slerp(known, Rotation.from_quat(self.rows[:, 1:5], scalar_first=True))(
            within
        ).as_matrix()
        poses[:, :3, 3] = interpolate(within, known, self.rows[:, 5:])
        after = known.searchsorted(within).clip(1)
        measured = np.minimum(known[after] - within, within - known[after - 1]) < 1e-3
        in_gap = (known[after] - known[after - 1] > LONGEST_GAP_S) & ~measured
        poses[in_gap | (abs(seconds - within) > OVERHANG_S)] = np.nan
        return poses


class FrameTree:
    def __init__(self, links: dict[tuple[str, ...], Array]) -> None:
        """`links` are a bag's, by topic, parent and child. Where two place the same child, tf's is taken."""
        self.links: dict[str, Link] = {}
        for (topic, parent, child), rows in sorted(links.items(), key=lambda item: "tf" not in item[0][0]):
            rows = rows[np.isfinite(rows).all(axis=1) & rows[:, 1:5].any(axis=1)]
            if len(rows) and child not in self.chain(parent):
                rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
                self.links.setdefault(child, Link(topic, parent, rows))

    def chain(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        chain = [frame]
        while chain[-1] in self.links and self.links[chain[-1]].parent not in chain:
            chain.append(self.links[chain[-1]].parent)
        return chain

    def body(self, frame: str) -> str:
        """The highest frame to which this one is rigidly fixed."""
        return next(name for name in self.chain(frame) if name not in self.links or self.links[name].moves)

    def place(self, frame: str, ancestor: str, seconds: Array) -> Array:
        """(N, 4, 4) `ancestor_from_frame` at each time."""
        poses, chain = np.tile(np.eye(4), (len(seconds), 1, 1)), self.chain(frame)
        for name in chain[: chain.index(ancestor)]:
            poses = self.links[name].at(seconds) @ poses
        return poses

    def fixed(self, frame: str, other: str) -> Array | None:
        """`other_from_frame`, if the two are rigidly joined."""
        if (body := self.body(frame)) != self.body(other):
            return None
        body_from_frame, body_from_other = (self.place(name, body, np.zeros(1))[0] for name in (frame, other))
        return np.linalg.inv(body_from_other) @ body_from_frame
