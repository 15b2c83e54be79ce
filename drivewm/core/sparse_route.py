"""The Leaderboard's sparse plan: thinning a route to it, and guessing the route back."""

import cmath
import math
from itertools import pairwise, product

import numpy as np

from drivewm.core.geometry import Array, arc_lengths, headings, interpolate, leftward, wrap_angle
from drivewm.core.route import FOLLOW_LANE, GO_STRAIGHT, SPACING, Guess, Route

# Each waypoint's command holds until the next waypoint.
PLAN = np.dtype([("point", "f8", 3), ("yaw", "f8"), ("command", "i8")])
FURTHEST_APART = 50.0
TOWN_SPEED = 30 / 3.6  # a plan has no speed limits
CORNER = 0.3  # radians of turn, above which its radius is worth finding out
TIGHTEST_RADIUS, RADII = 6.0, 12
IN_JUNCTIONS = 0.85  # of the widest radius, since turning wide is safer than cutting a kerb
BULGES, SHORTEST_GUESS = (0, -0.8, 0.8, -1.7, 1.7, -2.8, 2.8), 20.0
STEPPING = 10.0  # metres, within which a waypoint that is not ahead of the last is dropped
FINE = np.linspace(0, 1, 101)


def kept_points(commands: Array, furthest_apart: float) -> list[int]:
    """The ends, and wherever the command changes or the last is more than so many points back."""
    kept = [0]
    for index in range(1, len(commands)):
        if (
            index - kept[-1] > furthest_apart
            or commands[index] != commands[index - 1]
            or index == len(commands) - 1
        ):
            kept.append(index)
    return kept


def thinned(route: Route) -> Array:
    """PLAN records, about 50 m apart at most."""
    kept = kept_points(route.commands, FURTHEST_APART / SPACING)
    plan = np.zeros(len(kept), PLAN)
    plan["point"], plan["yaw"], plan["command"] = route.points[kept], route.yaw[kept], route.commands[kept]
    return plan


def _ways(start: np.void, end: np.void) -> list[Array]:
    """Complex polylines that join two waypoints, likeliest first. Roads are mostly a line, an arc and a line."""
    a, b = complex(*start["point"][:2]), complex(*end["point"][:2])
    leaving, arriving = cmath.exp(1j * start["yaw"]), cmath.exp(1j * end["yaw"])
    turn, chord = wrap_angle(end["yaw"] - start["yaw"]), (b - a) / leaving
    # From each end to where the two tangents meet.
    after = chord.imag / math.sin(turn) if 0.03 < abs(turn) < 2.8 else -1.0
    before = chord.real - after * math.cos(turn)
    if min(before, after) <= 0 or (widest := min(before, after) / math.tan(abs(turn) / 2)) < TIGHTEST_RADIUS / 2:
        ease = FINE**2 * (3 - 2 * FINE)
        return [a + (b - a) * ease + abs(chord) * FINE * (1 - FINE) * (leaving * (1 - FINE) - arriving * FINE)]
    radii = [widest * (IN_JUNCTIONS if start["command"] <= GO_STRAIGHT else 1)]
    if abs(turn) > CORNER and start["command"] == FOLLOW_LANE and widest > TIGHTEST_RADIUS + 2:
        radii = np.linspace(widest, TIGHTEST_RADIUS, RADII).tolist()
    ways = []
    for radius in radii:
        entry = a + leaving * (before - radius * math.tan(abs(turn) / 2))
        arc = entry + 1j * math.copysign(radius, turn) * leaving * (1 - np.exp(1j * turn * FINE))
        ways.append(np.concatenate([[a], arc, [b]]))
    return ways


def _wiggled(line: Array, shares: Array) -> Array:
    """Copies of an (N, 2) line that bulge to either side, early or late, and end as it does."""
    bump = np.sin(np.pi * shares) ** 2
    bulges = [(early * (1 - shares) + late * shares) * bump for early, late in product(BULGES, repeat=2)]
    return line + np.array(bulges)[1:, :, None] * len(line) * SPACING / FURTHEST_APART * leftward(headings(line))


def _drivable(plan: Array) -> Array:
    """The Leaderboard's plans repeat points, step back where two legs join, and change lane on the spot."""
    kept = [plan[0].copy()]
    for waypoint in plan[1:]:
        step = complex(*(waypoint["point"] - kept[-1]["point"])[:2]) / cmath.exp(1j * kept[-1]["yaw"])
        parallel = abs(wrap_angle(waypoint["yaw"] - kept[-1]["yaw"])) < CORNER
        if parallel and abs(step) < STEPPING and step.real < 0.05 + 2 * abs(step.imag) and waypoint != plan[-1]:
            kept[-1]["command"] = waypoint["command"] if abs(step.imag) < 1 else kept[-1]["command"]
        elif abs(step) > 0.05:
            kept.append(waypoint.copy())
    return np.array(kept, PLAN)


def densified(plan: Array) -> Route:
    """A route through PLAN records. Its `guesses` hold the other ways that the road could run."""
    plan = _drivable(plan)
    spans = [[np.stack([way.real, way.imag], axis=1) for way in _ways(*pair)] for pair in pairwise(plan)]
    ends = np.cumsum([0, *(arc_lengths(ways[0])[-1] for ways in spans)])
    distances = np.arange(0, ends[-1] + 1e-6, SPACING)
    spanned = np.searchsorted(ends[1:-1], distances + 0.1 * SPACING, side="right")
    points, guesses = interpolate(distances, ends, plan["point"]), []
    for number, ways in enumerate(spans):
        inside = np.flatnonzero(spanned == number)
        shares = (distances[inside] - ends[number]) / max(ends[number + 1] - ends[number], 1e-6)
        lines = np.stack([interpolate(shares * arc_lengths(way)[-1], arc_lengths(way), way) for way in ways])
        points[inside, :2] = lines[0]
        if len(inside) * SPACING > SHORTEST_GUESS and plan["command"][number] == FOLLOW_LANE:
            guesses.append(Guess(int(inside[0]), np.concatenate([lines, _wiggled(lines[0], shares)])))
    return Route(points, np.full(len(points), TOWN_SPEED), plan["command"][spanned], tuple(guesses))
