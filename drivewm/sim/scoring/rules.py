"""The Leaderboard's rule sets. A route's score is its completion times a penalty for its infractions."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from drivewm.core.errors import InputError

Infractions = Mapping[str, Sequence[str]]  # messages by kind, as in a results file

# What one infraction multiplies the penalty by, and what it adds to the divisor under Leaderboard 2.1.
COSTS = {
    "collisions_pedestrian": (0.50, 1.0),
    "collisions_vehicle": (0.60, 0.7),
    "collisions_layout": (0.65, 0.6),
    "red_light": (0.70, 0.4),
    "stop_infraction": (0.80, 0.25),
    "yield_emergency_vehicle_infractions": (0.70, 0.4),
    "scenario_timeouts": (0.70, 0.4),
}
OFF_LANES, TOO_SLOW = "outside_route_lanes", "min_speed_infractions"
ENDINGS = ("route_dev", "route_timeout", "vehicle_blocked")
SINCE_LB2 = ("yield_emergency_vehicle_infractions", "scenario_timeouts", TOO_SLOW)
KINDS = (*COSTS, OFF_LANES, TOO_SLOW, *ENDINGS)


@dataclass(frozen=True)
class Rules:
    name: str
    first_generation: bool = False
    additive: bool = False
    scores_speed: bool = True
    speed_checkpoints: int = 4
    blocked_s: float = 180.0
    longest_s: float = math.inf
    lane_margin: float = 0.5
    same_collision_m: float = 5.0
    unpenalised: tuple[str, ...] = ()  # kinds of infraction that are recorded and cost nothing

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(kind for kind in KINDS if not (self.first_generation and kind in SINCE_LB2))

    def penalty(self, infractions: Infractions) -> float:
        costly = [kind for kind in self.kinds if kind in COSTS and kind not in self.unpenalised]
        counts = [(COSTS[kind], len(infractions.get(kind, ()))) for kind in costly]
        slow = infractions.get(TOO_SLOW, ()) if self.scores_speed else ()
        shortfalls = [max(1 - _share(message), 0.0) for message in slow]
        on_lanes = math.prod(max(1 - _share(message), 0.0) for message in infractions.get(OFF_LANES, ()))
        if self.additive:
            return on_lanes / (1 + sum(weight * count for (_, weight), count in counts) + 0.4 * sum(shortfalls))
        factors = [factor**count for (factor, _), count in counts] + [1 - 0.3 * short for short in shortfalls]
        return on_lanes * math.prod(factors)


def _share(message: str) -> float:
    """The Leaderboard keeps these amounts only in the text of its messages."""
    found = re.search(r"(?<![\d.])(\d+(?:\.\d+)?) ?%", message)
    if not found:
        raise ValueError(f"no percentage in the infraction {message[:80]!r}")
    return float(found[1]) / 100


_LB1 = Rules(
    "lb1", first_generation=True, scores_speed=False, speed_checkpoints=0, lane_margin=1.3, same_collision_m=3
)
_LB2 = Rules("lb2")
RULES = {
    rules.name: rules
    for rules in (
        _LB1,
        replace(_LB1, name="longest6", unpenalised=("stop_infraction",)),
        _LB2,
        replace(_LB2, name="lb2.1", additive=True),
        replace(_LB2, name="bench2drive", scores_speed=False, speed_checkpoints=20, blocked_s=60, longest_s=200),
    )
}


def rules_named(name: str) -> Rules:
    if name.lower() not in RULES:
        raise InputError(f"unknown rules {name!r}; choose from {', '.join(RULES)}")
    return RULES[name.lower()]
