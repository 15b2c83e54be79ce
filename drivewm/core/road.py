"""Labels of the road around the ego, as records in the ego frame."""

import numpy as np

from drivewm.core.geometry import Array

SIGNALS = ("none", "stop_sign", "red", "amber", "green")
# A stop line's kind is its signal. A lamp is the head of a traffic light.
LANE, STOP_SIGN, RED, AMBER, GREEN, LAMP = range(6)
ROAD = np.dtype(
    [
        ("centre", "f2", 3),
        ("size", "f2", 2),  # along the traffic, and across it
        ("yaw", "f2"),
        ("kind", "i1"),
        ("own", "?"),  # the next stop line on the ego's route, and its lamps
    ]
)
SIGNAL_RANGE = 40.0


def stop_lines(road: Array) -> Array:
    return road[(road["kind"] != LANE) & (road["kind"] != LAMP)]


def own_signal(road: Array) -> tuple[int, float]:
    """The ego's signal as an index of `SIGNALS`, and how far ahead of the rear axle its stop line is."""
    own = stop_lines(road[road["own"]])
    return (int(own["kind"][0]), float(own["centre"][0, 0])) if len(own) else (0, 0.0)
