"""From sparse waypoints to a dense route along the lanes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array, arc_lengths, interpolate, leftward, wrap_angle
from drivewm.core.route import (
    CHANGE_LEFT,
    CHANGE_RIGHT,
    FOLLOW_LANE,
    GO_STRAIGHT,
    SPACING,
    TURN_LEFT,
    TURN_RIGHT,
    Route,
)
from drivewm.core.scenario import Waypoint
from drivewm.sim.maps.network import DRIVING, NONE, Network, point_index, successors_of, xy, xyz
from drivewm.sim.maps.town import Town

# A waypoint moves to the nearest lane, as in CARLA. Half of a route's must be near one, or it is for another map.
NEAR_LANE, MAX_OFFSET = 10.0, 40.0
LANE_CHANGE_POINTS = 30
LANE_CHANGE_COST = 10.0
SWERVE_LENGTH, SWERVE_COST = 8.0, 60.0


@dataclass(frozen=True)
class LaneRoute:
    route: Route
    points: Array  # the network's POINT record under each point of the route
    lanes: Array  # in order, without those that it leaves for a neighbour
    lane_starts: Array  # the distance along the route at which each of those begins


@lru_cache(maxsize=6)
def _graph(town: Town) -> csr_array:
    """Lane points joined along lanes, across lane ends, and diagonally to neighbouring lanes."""
    lanes, points = town.network.lanes, town.network.points
    edges = []
    for number in np.flatnonzero(lanes["kind"] == DRIVING).tolist():
        lane = lanes[number]
        own = lane["first"] + np.arange(lane["count"])
        edges.append((own[:-1], own[1:], np.zeros(len(own) - 1)))
        following = lanes["first"][successors_of(town.network, number)]
        edges.append((np.full(len(following), own[-1]), following, np.zeros(len(following))))
        for other in (lanes[side] for side in (lane["left"], lane["right"]) if side != NONE):
            span = min(LANE_CHANGE_POINTS, other["count"] - 1)
            across = np.arange(lane["count"]) * other["count"] // lane["count"] + span
            fits = across < other["count"]
            if span >= LANE_CHANGE_POINTS // 3:
                cost = LANE_CHANGE_COST * LANE_CHANGE_POINTS / span
                edges.append((own[fits], other["first"] + across[fits], np.full(fits.sum(), cost)))
    source, target, extra = map(np.concatenate, zip(*edges, _swerves(town)))
    cost = np.linalg.norm(xy(points[source]) - xy(points[target]), axis=1) + extra + 1e-6
    return csr_array((cost, (source.astype(np.int32), target.astype(np.int32))), shape=(len(points),) * 2)


def _swerves(town: Town) -> tuple[Array, Array, Array]:
    """Short, costly moves to any parallel lane. Published routes need them, even inside junctions."""
    numbers = np.repeat(town.point_numbers(DRIVING)[::2], 2)
    points, side = town.network.points[numbers], np.resize([1, -1], len(numbers))
    aims = xy(points) + SWERVE_LENGTH * np.stack([points["cos"], points["sin"]], axis=1)
    misses, found = town.nearest_driving_points(
        aims + (side * points["width"])[:, None] * leftward(points["yaw"]), 6
    )
    targets = town.network.points[found]
    parallel = (abs(wrap_angle(targets["yaw"] - points["yaw"][:, None])) < 0.5) & (misses < 1)
    fits = parallel & (abs(targets["z"] - points["z"][:, None]) < 1) & (targets["lane"] != points["lane"][:, None])
    return np.broadcast_to(numbers[:, None], found.shape)[fits], found[fits], np.full(fits.sum(), SWERVE_COST)


def _require_near_lanes(town: Town, waypoints: Sequence[Waypoint], place: str) -> None:
    offsets, _ = town.nearest_driving_points(np.array([(waypoint.x, waypoint.y) for waypoint in waypoints]))
    if offsets.max() > MAX_OFFSET or (offsets > NEAR_LANE).mean() > 0.5:
        raise InputError(
            f"{place}: waypoint {offsets.argmax() + 1} is {offsets.max():.0f} m off the road in {town.name}"
        )


def _candidates(town: Town, waypoint: Waypoint) -> dict[int, float]:
    """The nearest point of each lane that a waypoint could mean, with a cost for how badly it fits."""
    distance, _ = town.nearest_driving_points(np.array([waypoint.x, waypoint.y]))
    numbers = town.driving_points_near(waypoint.x, waypoint.y, float(distance) + 1.5)
    points = town.network.points[numbers]
    misfit = 10 * np.hypot(points["x"] - waypoint.x, points["y"] - waypoint.y) + abs(points["z"] - waypoint.z)
    if waypoint.yaw is not None:
        misfit += 10 * abs(wrap_angle(points["yaw"] - waypoint.yaw))
    order = np.argsort(misfit, kind="stable")
    best = order[np.sort(np.unique(points["lane"][order], return_index=True)[1])[:6]]
    return dict(zip(numbers[best].tolist(), misfit[best].tolist()))


def random_waypoints(town: Town, length: float, rng: np.random.Generator) -> tuple[Waypoint, ...]:
    """Waypoints of a drive that takes random turns and ends between junctions, after about `length` metres."""
    lanes, points = town.network.lanes, town.network.points
    streets = np.flatnonzero((lanes["kind"] == DRIVING) & (lanes["junction"] == NONE))
    lane = int(rng.choice(streets, p=lanes["length"][streets] / lanes["length"][streets].sum()))
    s = rng.uniform(0.05, 0.6) * lanes["length"][lane]
    chosen = [point_index(lanes, lane, s)]
    remaining = length + s
    while (remaining > lanes["length"][lane] or lanes["junction"][lane] != NONE) and lanes["successor_count"][
        lane
    ]:
        remaining = max(remaining - lanes["length"][lane], 15.0)
        lane = int(rng.choice(successors_of(town.network, lane)))
        if lanes["junction"][lane] == NONE and lanes["length"][lane] > 10:
            chosen.append(point_index(lanes, lane, 5.0))
    chosen.append(point_index(lanes, lane, remaining))
    return tuple(Waypoint(**{key: round(points[key][n], 3) for key in ("x", "y", "z", "yaw")}) for n in chosen)


def plan_route(town: Town, waypoints: Sequence[Waypoint], place: str) -> LaneRoute:
    """The shortest way through the waypoints. In junctions, where lanes overlap, the whole route decides."""
    _require_near_lanes(town, waypoints, place)
    options = [_candidates(town, waypoint) for waypoint in waypoints]
    best = {start: (misfit, [start]) for start, misfit in options[0].items()}
    for number, ((before, after), goals) in enumerate(zip(pairwise(waypoints), options[1:]), 2):
        nearby = 2 * math.hypot(after.x - before.x, after.y - before.y) + 60
        best = _extend(town, best, goals, nearby) or _extend(town, best, goals, math.inf)
        if not best:
            raise InputError(f"{place}: no lane leads to waypoint {number} in {town.name}")
    path = np.array(min(best.values())[1])
    if arc_lengths(xy(town.network.points[path]))[-1] < 5 * SPACING:
        raise InputError(f"{place}: it is under {5 * SPACING:g} m long")
    return along_points(town.network, path)


type Paths = dict[int, tuple[float, list[int]]]  # cost and points of the best way to each candidate


def _extend(town: Town, paths: Paths, goals: dict[int, float], limit: float) -> Paths:
    starts = list(paths)
    distances, previous = dijkstra(_graph(town), indices=starts, limit=limit, return_predecessors=True)
    extended = {}
    for goal, misfit in goals.items():
        totals = [paths[start][0] + distances[row, goal] + misfit for row, start in enumerate(starts)]
        row = int(np.argmin(totals))
        if math.isfinite(totals[row]):
            leg = [goal]
            while leg[-1] != starts[row]:
                leg.append(int(previous[row, leg[-1]]))
            extended[goal] = totals[row], paths[starts[row]][1] + leg[-2::-1]
    return extended


def _commands(network: Network, points: Array, travelled: Array, distances: Array) -> Array:
    """At some distances along the lane `points`, by the step between two of them that each falls in."""
    lanes, steps = network.lanes[points["lane"][1:]], np.diff(xy(points), axis=0)
    turns = np.array([GO_STRAIGHT, TURN_RIGHT, TURN_LEFT])[lanes["turn"]]
    sideways = (steps * leftward(points["yaw"][:-1]) + steps * leftward(points["yaw"][1:])).sum(1) / 2
    changes = np.where(sideways > 0, CHANGE_LEFT, CHANGE_RIGHT)
    commands = np.select([lanes["junction"] != NONE, np.diff(travelled) > 4], [turns, changes], FOLLOW_LANE)
    return commands[np.searchsorted(travelled[1:-1], distances, side="right")]


def along_points(network: Network, path: Array) -> LaneRoute:
    points = network.points[path]
    travelled = arc_lengths(xy(points))
    even = np.arange(0, travelled[-1] + 1e-6, SPACING)
    positions = interpolate(even, travelled, xyz(points))
    for jump in np.flatnonzero(np.diff(travelled) > 4):  # round off the corners of each lane change
        near = np.flatnonzero((even > travelled[jump] - 4) & (even < travelled[jump + 1] + 4))
        near = near[(near > 0) & (near < len(even) - 1)]
        for _ in range(6):
            positions[near] = (positions[near - 1] + positions[near] + positions[near + 1]) / 3
    nearest = np.searchsorted((travelled[:-1] + travelled[1:]) / 2, even)
    here, following = network.lanes[points["lane"][:-1]], points["lane"][1:]
    ends = np.flatnonzero(
        (np.diff(points["lane"]) != 0) & (following != here["left"]) & (following != here["right"])
    )
    ends = np.append(ends, len(points) - 1)
    route = Route(positions, points["speed_limit"][nearest], _commands(network, points, travelled, even))
    return LaneRoute(route, points[nearest], points["lane"][ends], travelled[ends] - points["s"][ends])
