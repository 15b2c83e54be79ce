"""What happens at the lens: the glow of traffic lights, and streaks of rain."""

import math

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.sim.sensors.models import LAMP_COLOURS, LAMP_HEIGHTS

GLOW_RANGE = 70.0
SMALLEST_GLOW = 1.5  # pixels, so that a light can be read at any resolution


@kernel(fastmath=True)
def add_signal_glow(
    image: Array,
    nearness: Array,
    heads: Array,
    world_from_camera: Array,
    focal: float,
    centre: tuple[float, float],
) -> None:
    w, (rows, columns, _) = world_from_camera, image.shape
    samples = nearness.shape[0] / rows
    for index in range(len(heads)):
        head = heads[index]
        dx, dy, dz = head.x - w[0, 3], head.y - w[1, 3], head.z + LAMP_HEIGHTS[head.lamps] - w[2, 3]
        depth = w[0, 0] * dx + w[1, 0] * dy + w[2, 0] * dz
        if not 1 < depth < GLOW_RANGE or dx * head.cos + dy * head.sin < 0.75 * math.hypot(dx, dy):
            continue
        u = centre[0] - focal * (w[0, 1] * dx + w[1, 1] * dy + w[2, 1] * dz) / depth
        v = centre[1] - focal * (w[0, 2] * dx + w[1, 2] * dy + w[2, 2] * dz) / depth
        if (
            not (0 <= u < columns and 0 <= v < rows)
            or nearness[int(v * samples), int(u * samples)] * (depth - 1) > 1
        ):
            continue
        radius = max(0.4 * focal / depth, SMALLEST_GLOW)
        for row in range(max(int(v - radius), 0), min(int(v + radius) + 1, rows)):
            for column in range(max(int(u - radius), 0), min(int(u + radius) + 1, columns)):
                share = min(max(2 - 2 * math.hypot(column + 0.5 - u, row + 0.5 - v) / radius, 0.0), 1.0)
                for channel in range(3):
                    image[row, column, channel] += share * (
                        LAMP_COLOURS[head.lamps][channel] - image[row, column, channel]
                    )


@kernel(fastmath=True)
def add_rain(image: Array, drops: Array, brightness: float) -> None:
    """`drops` is (N, 3) in [0, 1): place across, place down, and strength."""
    rows, columns, _ = image.shape
    length = max(rows // 12, 3)
    for drop in range(len(drops)):
        for step in range(length):
            row, column = int(drops[drop, 1] * (rows + length)) - step, int(drops[drop, 0] * columns + 0.15 * step)
            if 0 <= row < rows and column < columns:
                for channel in range(3):
                    image[row, column, channel] += (
                        0.3 * drops[drop, 2] * (brightness - image[row, column, channel])
                    )


@kernel(fastmath=True)
def to_bytes(image: Array) -> Array:
    values, pixels = image.ravel(), np.empty(image.size, np.uint8)
    for index in range(len(values)):
        pixels[index] = min(max(values[index], 0.0), 1.0) * 255 + 0.5
    return pixels.reshape(image.shape)
