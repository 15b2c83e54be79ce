"""3D boxes, as records."""

from itertools import product
from typing import Any

import numpy as np

from drivewm.core.geometry import Array, euler_angles, rotation, transform_points

BOX = np.dtype(
    [
        ("centre", "f4", 3),
        ("size", "f4", 3),  # length, width, height
        ("roll", "f4"),
        ("pitch", "f4"),
        ("yaw", "f4"),
        ("label", "S32"),
        ("track", "i4"),
        ("difficulty", "i1"),  # KITTI's: 0 easy, 1 moderate, 2 hard, 3 not scored
        ("score", "f4"),  # of a detection
    ]
)
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


def make_boxes(centre: Any, **fields: Any) -> Array:
    """Fields that are left out are zero."""
    centre = np.reshape(centre, (-1, 3))
    boxes = np.zeros(len(centre), BOX)
    for name, values in ({"centre": centre} | fields).items() if len(boxes) else ():
        boxes[name] = values
    return boxes


def boxes_at(poses: Array, **fields: Any) -> Array:
    """From (N, 4, 4) `frame_from_box`."""
    roll, pitch, yaw = euler_angles(poses)
    return make_boxes(poses[:, :3, 3], roll=roll, pitch=pitch, yaw=yaw, **fields)


def box_poses(boxes: Array) -> Array:
    """(N, 4, 4) `frame_from_box`."""
    poses, angles = (
        np.tile(np.eye(4), (len(boxes), 1, 1)),
        [boxes[name].astype(float) for name in ("roll", "pitch", "yaw")],
    )
    poses[:, :3, :3] = np.transpose(rotation(np.cos(angles), np.sin(angles)), (2, 0, 1))
    poses[:, :3, 3] = boxes["centre"]
    return poses


def box_corners(boxes: Array) -> Array:
    """(N, 8, 3)."""
    return transform_points(box_poses(boxes), _CORNERS * boxes["size"][:, None])


def move_boxes(a_from_b: Array, boxes: Array) -> Array:
    """The change may also scale evenly, and mirror."""
    determinant = np.linalg.det(a_from_b)
    poses = a_from_b @ box_poses(boxes) @ np.diag([1, np.sign(determinant), 1, 1])  # a box is its own mirror image
    moved = boxes.copy()
    moved["centre"], moved["size"] = poses[:, :3, 3], boxes["size"] * np.cbrt(abs(determinant))
    moved["roll"], moved["pitch"], moved["yaw"] = euler_angles(poses)
    return moved


def points_in_boxes(points: Array, boxes: Array) -> Array:
    """How many of the (N, 3+) points each box holds."""
    points = points[np.argsort(points[:, 0]), :3]
    along_x, reach = np.ascontiguousarray(points[:, 0]), np.linalg.norm(boxes["size"], axis=1) / 2
    firsts, lasts = (np.searchsorted(along_x, boxes["centre"][:, 0] + side * reach) for side in (-1, 1))
    counts = np.zeros(len(boxes), dtype=np.int64)
    for index, (box, placed) in enumerate(zip(boxes, box_poses(boxes))):
        near = points[firsts[index] : lasts[index]]
        near = near[abs(near[:, 1] - box["centre"][1]) <= reach[index]]
        counts[index] = (abs((near - placed[:3, 3]) @ placed[:3, :3]) <= box["size"] / 2).all(axis=1).sum()
    return counts
