"""Intersection over union of upright, rotated boxes, on the CPU."""

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel


def _footprints(boxes: Array) -> Array:
    """(N, 4) corners as x + iy, anticlockwise."""
    size, centre = boxes["size"].astype(float), boxes["centre"].astype(float)
    corners = (np.array([1, -1, -1, 1]) * size[:, :1] + np.array([1j, 1j, -1j, -1j]) * size[:, 1:2]) / 2
    return centre[:, :1] + 1j * centre[:, 1:2] + corners * np.exp(1j * boxes["yaw"].astype(float))[:, None]


@kernel()
def _shared_areas(first: Array, second: Array) -> Array:
    """Cut each of the first outlines by the sides of each of the second (Sutherland and Hodgman)."""
    areas = np.zeros((len(first), len(second)))
    outline, cut = np.empty(16, np.complex128), np.empty(16, np.complex128)
    for row in range(len(first)):
        for column in range(len(second)):
            outline[:4], count = first[row], 4
            for side in range(4):
                start, kept = second[column, side], 0
                across = np.conj(second[column, (side + 1) % 4] - start)
                for corner in range(count):
                    here, following = outline[corner], outline[(corner + 1) % count]
                    left, next_left = ((here - start) * across).imag, ((following - start) * across).imag
                    if left >= 0:
                        cut[kept], kept = here, kept + 1
                    if left * next_left < 0:
                        cut[kept], kept = here + (following - here) * left / (left - next_left), kept + 1
                outline, cut, count = cut, outline, kept
            for corner in range(1, count - 1):
                areas[row, column] += (
                    np.conj(outline[corner] - outline[0]) * (outline[corner + 1] - outline[0])
                ).imag / 2
    return areas


def box_ious(first: Array, second: Array) -> tuple[Array, Array]:
    """(N, M) IoU from above, and in 3D."""
    shared = _shared_areas(_footprints(first), _footprints(second))
    (area, height, z), (other_area, other_height, other_z) = (
        (boxes["size"][..., :2].prod(-1), boxes["size"][..., 2], boxes["centre"][..., 2])
        for boxes in (first[:, None], second)
    )
    overlap = np.minimum(z + height / 2, other_z + other_height / 2) - np.maximum(
        z - height / 2, other_z - other_height / 2
    )
    volume = shared * overlap.clip(0)
    return shared / (area + other_area - shared).clip(1e-9), volume / (
        area * height + other_area * other_height - volume
    ).clip(1e-9)
