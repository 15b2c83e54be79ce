"""A run of triangles, placed in the world with a size, a paint and a way of answering a laser."""

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel

INSTANCE = np.dtype(
    [(name, "f8") for name in ("x", "y", "z", "cos", "sin", "pitch", "radius")]
    + [
        ("scale", "f4", 3),
        ("paint", "f4", 3),
        ("first", "i4"),
        ("count", "i4"),
        ("lamps", "i4"),  # a signal's colour; for a vehicle, OFF, ON or BRAKING
        ("clearness", "f4"),  # from 0 to 1: how much of a laser its glass and leaves let through
        ("absorption", "f4"),  # the share of the returns that its paint loses
    ],
    align=True,
)
OFF, ON, BRAKING = range(3)
PAINTS = np.array(
    [
        *[(0.88, 0.88, 0.86), (0.1, 0.1, 0.12), (0.55, 0.57, 0.6), (0.3, 0.32, 0.35)],
        *[(0.7, 0.1, 0.08), (0.1, 0.22, 0.6), (0.12, 0.4, 0.3), (0.88, 0.68, 0.12), (0.35, 0.58, 0.78)],
    ]
)
MOST_ABSORPTION = np.array([0.05, 0.85, 0.15, 0.5, 0.1, 0.3, 0.2, 0.05, 0.1])  # of each paint
FINISHES = 1000


@kernel(inline=True)
def set_finish(instance: np.record, finish: int) -> None:
    """Give an instance the paint and the materials that a number under `FINISHES` stands for."""
    paint = finish % len(PAINTS)
    for axis in range(3):
        instance.paint[axis] = PAINTS[paint, axis]
    instance.clearness = finish * 37 % 101 / 100
    instance.absorption = MOST_ABSORPTION[paint] * (0.3 + 0.7 * (finish * 53 % 103) / 102)


@kernel()
def set_finishes(instances: Array, finishes: Array) -> None:
    for number in range(len(instances)):
        set_finish(instances[number], finishes[number])
