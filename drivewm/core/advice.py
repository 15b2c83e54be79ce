"""What imitation learns from: the ego's place on its route, and what the expert would do there."""

import numpy as np

AHEAD = np.arange(0, 24, 3)  # metres from the ego's middle, where an offset from the route is advised
FORESIGHT_S = 0.5
ROUTE_POINT = np.dtype([("point", "f8", 3), ("speed_limit", "f4"), ("command", "i1")])
ADVICE = np.dtype(
    [
        ("speed", "f4"),
        ("progress", "f4"),  # of the ego's middle along the route
        ("since_halt", "f4"),  # metres
        ("gate", "f4"),  # the distance along the route of the next stop line on the map, or infinity
        ("gate_kind", "i1"),
        ("wanted_speed", "f4"),  # the lowest within FORESIGHT_S
        ("wanted_offsets", "f4", len(AHEAD)),
    ]
)
