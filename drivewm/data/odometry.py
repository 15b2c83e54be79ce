"""LiDAR odometry: each scan is registered against a recent keyframe, with small_gicp's generalised ICP."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import correlate
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array, move_cloud, pose
from drivewm.core.progress import track

VOXEL = 0.5
NEAREST, FURTHEST = 3.0, 70.0  # what is nearer may be the vehicle itself, which never seems to move
ABOVE_GROUND = 0.6  # the ground's rings look the same from everywhere, so only what stands on it is evidence
LEAST_LANDMARKS = 50
MATCHED_WITHIN, LEAST_OVERLAP, AMPLE_OVERLAP = 0.4, 0.4, 0.7
KEYFRAME_SPACING = 4.0  # metres; fewer registrations in the chain add up less error, and none at a standstill
MOST_UNMATCHED = 3  # scans in a row
CELL, SEARCHED_CELLS, SEARCHED_TURNS = 0.5, 80, np.radians(np.arange(-12, 13, 2))
QUIET_BELOW = 100  # scans


class _Scan(NamedTuple):
    cloud: Any  # small_gicp's, with covariances
    tree: Any
    landmarks: Array  # (N, 3) the points that stand above the ground


class _Match(NamedTuple):
    overlap: float  # the share of the source's landmarks that lie on the target's
    target_from_source: Array


def estimate_poses(points: Callable[[int], Array], times: Array, name: str) -> tuple[Array, Array]:
    """`first_from_ego` for each scan, and the indices of those that matched none and were given the last velocity.

    `points` gives a scan in the ego frame. After too many such scans in a row, the poses end early.
    """
    poses, unmatched = [np.eye(4)], list[int]()
    keyframe, first_from_keyframe, matched, overlap = _prepare(points, 0), poses[0], 0, 1.0
    for index in track(range(1, len(times)), f"odometry of {name}", len(times) - 1, show=len(times) > QUIET_BELOW):
        expected, scan, match = _extrapolate(poses, times), _prepare(points, index), _Match(0, np.eye(4))
        if keyframe and scan:
            match = _register(keyframe, scan, np.linalg.inv(first_from_keyframe) @ expected)
            # A log may start at speed, or skip scans. ICP then settles on a wrong pose near the expected one.
            if not matched or match.overlap < max(0.8 * overlap, LEAST_OVERLAP):
                searched = _register(keyframe, scan, _search(keyframe, scan))
                match = max(match, searched, key=lambda each: each.overlap)
        if match.overlap >= LEAST_OVERLAP:
            poses.append(first_from_keyframe @ match.target_from_source)
            matched, overlap = index, match.overlap
            if np.linalg.norm(match.target_from_source[:3, 3]) > KEYFRAME_SPACING or overlap < AMPLE_OVERLAP:
                keyframe, first_from_keyframe = scan, poses[-1]
        elif matched and index - matched <= MOST_UNMATCHED:
            poses.append(expected)
            unmatched.append(index)
        else:
            return np.stack(poses[: matched + 1]), np.array(unmatched, int)
    return np.stack(poses), np.array(unmatched, int)


def _extrapolate(poses: list[Array], times: Array) -> Array:
    """The next pose, if the last step's velocity holds."""
    if (index := len(poses)) < 2:
        return poses[-1]
    step, (before, after) = np.linalg.inv(poses[-2]) @ poses[-1], np.diff(times[index - 2 : index + 1])
    step[:3, :3] = Rotation.from_rotvec(
        Rotation.from_matrix(step[:3, :3]).as_rotvec() * after / before
    ).as_matrix()
    step[:3, 3] *= after / before
    return poses[-1] @ step


def _prepare(points: Callable[[int], Array], index: int) -> _Scan | None:
    """None for a scan that is damaged, or shows too little."""
    import small_gicp

    try:
        xyz = points(index)[:, :3].astype(float)
    except InputError:
        return None
    xyz = xyz[(np.hypot(xyz[:, 0], xyz[:, 1]) > NEAREST) & (abs(xyz).max(axis=1) < FURTHEST)]
    if (xyz[:, 2] > ABOVE_GROUND).sum() < LEAST_LANDMARKS:
        return None
    cloud, tree = small_gicp.preprocess_points(xyz, VOXEL)
    thinned = cloud.points()[:, :3]
    landmarks = thinned[thinned[:, 2] > ABOVE_GROUND]
    return _Scan(cloud, tree, landmarks) if len(landmarks) >= LEAST_LANDMARKS else None


def _register(target: _Scan, source: _Scan, expected: Array) -> _Match:
    import small_gicp

    found = small_gicp.align(target.cloud, source.cloud, target.tree, expected).T_target_source
    distances, _ = KDTree(target.landmarks).query(move_cloud(found, source.landmarks), distance_upper_bound=1.0)
    return _Match(float((distances < MATCHED_WITHIN).mean()), found)


def _search(target: _Scan, source: _Scan) -> Array:
    """The turn and shift under which the two scans' landmarks, seen from above, cover each other best."""
    edges = CELL * np.arange(-SEARCHED_CELLS, SEARCHED_CELLS + 1)

    def from_above(points: Array) -> Array:
        return np.histogram2d(points[:, 0], points[:, 1], (edges, edges))[0].clip(0, 1)

    fixed = from_above(target.landmarks)
    turned = (from_above(move_cloud(pose(yaw=turn), source.landmarks)) for turn in SEARCHED_TURNS)
    covered = np.stack([correlate(fixed, picture, "same", "fft") for picture in turned]).round()
    turn, row, column = np.unravel_index(covered.argmax(), covered.shape)
    return pose(edges[row], edges[column], yaw=SEARCHED_TURNS[turn])
