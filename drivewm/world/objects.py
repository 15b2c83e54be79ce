"""The kinds of object that the world model knows, and where they show in its pictures and maps."""

from itertools import product

import numpy as np

from drivewm.core.forecast import BARRIER, CYCLIST, PEDESTRIAN, VEHICLE
from drivewm.core.geometry import Array
from drivewm.core.grid import BevGrid
from drivewm.core.raster import rectangles
from drivewm.core.rig import Camera

# A data set's label counts as the first kind that has one of its words.
WORDS = {
    CYCLIST: {"cyclist", "bicycle", "bicyclist", "motorcycle", "motorcyclist"},
    PEDESTRIAN: {"pedestrian", "person"},
    BARRIER: {"barrier"},
    VEHICLE: {"vehicle", "car", "van", "truck", "bus", "trailer", "tram"},
}
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
NEAREST = 0.5  # metres in front of a camera


def kinds_of(boxes: Array) -> Array:
    """Each box's place in `KINDS`, or -1."""
    labels, inverse = np.unique(boxes["label"], return_inverse=True)
    words = (set(label.decode(errors="ignore").split("_")) for label in labels)
    kinds = [next((kind for kind, known in WORDS.items() if known & own), -1) for own in words]
    return np.array(kinds, dtype=int)[inverse]


def is_person(kinds: Array) -> Array:
    return (kinds == CYCLIST) | (kinds == PEDESTRIAN)


def pixel_grid(camera: Camera, stride: float = 1) -> BevGrid:
    return BevGrid(0, 0, stride, stride, round(camera.height / stride), round(camera.width / stride))


def outlines(camera: Camera, centre: Array, yaw: Array, size: Array) -> Array:
    """RECTANGLE records, in pixels, round upright boxes of (N, 3) centres and sizes. Unseen ones have no value."""
    x, y, z = np.moveaxis(_CORNERS * size[:, None], -1, 0)
    cos, sin = np.cos(yaw)[:, None], np.sin(yaw)[:, None]
    corners = centre[:, None] + np.stack([x * cos - y * sin, x * sin + y * cos, z], axis=-1)
    across, down, depth = (part.reshape(-1, 8) for part in camera.project(corners.reshape(-1, 3), NEAREST))
    pixels = np.stack([across.clip(-2, camera.width + 2), down.clip(-2, camera.height + 2)], axis=-1)
    low, high = pixels.min(1), pixels.max(1)
    return rectangles((low + high) / 2, 0.0, high - low, value=depth.max(1) > 2 * NEAREST)
