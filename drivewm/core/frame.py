"""What the sensors, and the labels, say about one moment."""

from dataclasses import dataclass, field

import numpy as np

from drivewm.core.geometry import Array

# One record for each labelled object, in the ego frame. `size` is length, width, height.
BOX = np.dtype([("centre", "f4", 3), ("size", "f4", 3), ("yaw", "f4"), ("label", "S24"), ("track", "i4")])


@dataclass(frozen=True)
class Frame:
    time: float
    world_from_ego: Array  # (4, 4) float64
    points: Array | None = None  # (N, 4) float32: x, y, z in the ego frame, intensity in [0, 1]
    images: dict[str, Array] = field(default_factory=dict)  # (H, W, 3) uint8 RGB, by camera
    depths: dict[str, Array] = field(default_factory=dict)  # (H, W) float32 metres along the camera's axis
    semantics: dict[str, Array] = field(default_factory=dict)  # (H, W) uint8
    boxes: Array | None = None  # BOX records; None where there are no labels
    caption: str = ""


def points_in_boxes(points: Array, boxes: Array) -> Array:
    """How many of the (N, 3+) points each box holds."""
    points = points[np.argsort(points[:, 0]), :3]
    along_x = np.ascontiguousarray(points[:, 0])
    counts = np.zeros(len(boxes), dtype=np.int64)
    for index, box in enumerate(boxes):
        half = box["size"] / 2
        first, last = np.searchsorted(along_x, box["centre"][0] + np.array([-1, 1], "f4") * half[:2].sum())
        x, y, z = (points[first:last] - box["centre"]).T
        cos, sin = np.cos(box["yaw"]), np.sin(box["yaw"])
        inside = (abs(x * cos + y * sin) <= half[0]) & (abs(y * cos - x * sin) <= half[1]) & (abs(z) <= half[2])
        counts[index] = inside.sum()
    return counts
