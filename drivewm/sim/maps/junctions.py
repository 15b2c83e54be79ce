"""Who gives way to whom: turns, lights, signs, conflicting lanes and crosswalks."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from drivewm.core.geometry import Array, wrap_angle
from drivewm.sim.maps import network, roads
from drivewm.sim.maps.curves import cubics_at
from drivewm.sim.maps.lanes import Strip, faces
from drivewm.sim.maps.network import CROSSWALK, DRIVING, LEFT, NONE, PAVEMENT, RIGHT, STRAIGHT, xyz
from drivewm.sim.maps.roads import RoadMap, Signal

CONTROLS = {roads.YIELD: network.GIVE_WAY, roads.STOP: network.STOP_SIGN, roads.LIGHT: network.TRAFFIC_LIGHT}
SIGNAL_REACH = 25.0  # a signal this near a junction governs its mouth
WAITING_ROOM = 8.0
CONFLICT_DISTANCE = 2.9  # between lane centres
TURN = 0.6  # radians, under which a way through a junction counts as straight
SHARP_BEND_SPEED = 3.1  # m/s, which drivers slow to for a radius of about 4 m
SWING, SETBACK = 1.5, 5.0  # metres that a vehicle's ends swing out there, and that others wait further back
SAME_SIDE = math.cos(math.radians(30))
MOST_PAIRS, SAMPLED = 100_000_000, 97  # of close lane points, which are counted from a sample


def _inside(lanes: Array) -> Array:
    return (lanes["junction"] != NONE) & (lanes["kind"] == DRIVING)


def _turned(lanes: Array, points: Array) -> Array:
    """The angle from each lane's start to its end."""
    return points["yaw"][lanes["first"] + lanes["count"] - 1] - points["yaw"][lanes["first"]]


def entry_of(lanes: Array, lane: int) -> int:
    """The first lane of the way through a junction that `lane` is part of."""
    for _ in range(64):  # a ring of junction lanes has no first one
        before = lanes["predecessor"][lane]
        if before == NONE or lanes["junction"][before] != lanes["junction"][lane]:
            break
        lane = before
    return int(lane)


def mark_turns(lanes: Array, points: Array) -> None:
    """Gate each way into a junction, and note which way it turns."""
    turned = _turned(lanes, points)
    ways = defaultdict(list)
    for lane in np.flatnonzero(_inside(lanes)).tolist():
        ways[entry_of(lanes, lane)].append(lane)
    for entry, way in ways.items():
        angle = turned[way].sum()
        lanes["turn"][way] = STRAIGHT if abs(angle) < TURN else LEFT if angle > 0 else RIGHT
        lanes["gated"][entry] = True
    lanes["no_waiting"] = _inside(lanes)
    for lane in np.flatnonzero(_inside(lanes) & (lanes["successor_count"] > 0)).tolist():
        link = [lanes["successors"][lane, 0]]
        while lanes["length"][link].sum() < WAITING_ROOM and len(link) < 8 and lanes["successor_count"][link[-1]]:
            link.append(lanes["successors"][link[-1], 0])
            if lanes["junction"][link[-1]] != NONE:
                lanes["no_waiting"][link] = True
                break


def _governed(road_map: RoadMap, strips: list[Strip], lanes: Array) -> Iterator[tuple[Signal, int, float]]:
    """Each light or sign, with a lane that it gates and the distance along that lane."""
    for number, strip in enumerate(strips):
        road, lane = road_map.roads[strip.key.road], lanes[number]
        section = road.sections[strip.key.section]
        for signal in road.signals if strip.driving else ():
            here = section.start <= min(max(signal.s, 0), road.length) <= section.end
            if signal.type not in CONTROLS or not here or not faces(signal, road, strip.key.lane):
                continue
            s = abs(strip.road_s - signal.s).argmin() / lane["density"]
            mouths = [after for after in lane["successors"][: lane["successor_count"]] if _inside(lanes[after])]
            if strip.junction is not None:
                yield signal, entry_of(lanes, number), 0.0
            elif mouths and strip.length - s < SIGNAL_REACH:
                yield from ((signal, mouth, 0.0) for mouth in mouths)
            else:
                yield signal, number, s


def place_controls(road_map: RoadMap, strips: list[Strip], lanes: Array) -> Array:
    """Put signs and lights on their lanes, and return the lights."""
    groups: dict[int, dict[str, float]] = defaultdict(dict)  # by junction, the heading of each light's traffic
    numbers: dict[tuple[int, str], int] = {}
    for signal, number, s in _governed(road_map, strips, lanes):
        lane = lanes[number]
        if CONTROLS[signal.type] <= lane["control"]:  # the stricter one holds
            continue
        lane["gated"], lane["gate_s"], lane["control"] = True, s, CONTROLS[signal.type]
        if signal.type == roads.LIGHT:
            group = int(lane["junction"]) if lane["junction"] != NONE else -1 - len(numbers)
            lane["light"] = numbers.setdefault((group, signal.id), len(numbers))
            groups[group].setdefault(signal.id, strips[number].yaw[0])
    phases = {group: _phases(headings, road_map.controllers) for group, headings in groups.items()}
    order = {group: number for number, group in enumerate(groups)}
    rows = [
        (order[group], phases[group][name], max(*phases[group].values(), 1) + 1, name.encode())
        for group, name in numbers
    ]
    return np.array(rows, network.LIGHT)


def _phases(headings: dict[str, float], controllers: dict[str, str]) -> dict[str, int]:
    """The turn that each light of a junction takes, given the heading of its traffic.

    Lights go by their controllers, and without one by the side that their traffic comes from. SUMO puts a whole
    junction under one controller, which would give crossing streets green together, so there streets take turns.
    """
    by_street = len({controllers.get(name, name) for name in headings}) == 1
    turns: dict[str, str | float] = {}
    for name, heading in headings.items():
        alike = (
            other
            for other in headings.values()
            if (abs(math.cos(other - heading)) if by_street else math.cos(other - heading)) > SAME_SIDE
        )
        turns[name] = controllers[name] if name in controllers and not by_street else next(alike)
    order = list(dict.fromkeys(turns.values()))
    return {name: order.index(turn) for name, turn in turns.items()}


def _sharp(lanes: Array, points: Array) -> Array:
    """Which lanes turn through a junction in a bend so sharp that a vehicle's ends swing out of them."""
    slowest = np.minimum.reduceat(points["curve_speed"], lanes["first"])
    return _inside(lanes) & (slowest < SHARP_BEND_SPEED) & (abs(_turned(lanes, points)) > TURN)


def set_back_gates(lanes: Array, points: Array) -> None:
    """Keep waiting traffic clear of the end of each sharp bend, where a car's nose crosses the centre line."""
    sharp, gates = lanes[_sharp(lanes, points)], np.flatnonzero(lanes["gated"] & _inside(lanes))
    exits, mouths = points[sharp["first"] + sharp["count"] - 1], points[lanes["first"][gates]]
    near = KDTree(xyz(mouths)).sparse_distance_matrix(
        KDTree(xyz(exits)), CONFLICT_DISTANCE + SWING, output_type="ndarray"
    )
    oncoming = np.cos(mouths["yaw"][near["i"]] - exits["yaw"][near["j"]]) < 0
    lanes["setback"][gates[near["i"][oncoming]]] = SETBACK


def find_conflicts(lanes: Array, points: Array) -> Array:
    """Pairs of junction lanes that come close, unless they only fan out from one lane."""
    inside = points[_inside(lanes)[points["lane"]]]
    tree = KDTree(xyz(inside))
    if (
        tree.query_ball_point(tree.data[::SAMPLED], CONFLICT_DISTANCE, return_length=True).sum() * SAMPLED
        > MOST_PAIRS
    ):
        raise ValueError("too many of its junction lanes lie on top of each other")
    sharp = inside[_sharp(lanes, points)[inside["lane"]]]
    swept = KDTree(xyz(sharp)).sparse_distance_matrix(tree, CONFLICT_DISTANCE + SWING, output_type="ndarray")
    pairs = np.concatenate(
        [
            inside["lane"][tree.query_pairs(CONFLICT_DISTANCE, output_type="ndarray")],
            np.column_stack([sharp["lane"][swept["i"]], inside["lane"][swept["j"]]]),
        ]
    )
    keys = np.unique(np.concatenate([pairs @ (len(lanes), 1), pairs @ (1, len(lanes))]))
    a, b = np.divmod(keys, len(lanes))
    origin = np.full(len(lanes), NONE)
    for lane in np.flatnonzero(_inside(lanes)).tolist():
        origin[lane] = lanes["predecessor"][entry_of(lanes, lane)]
    rivals = (origin[a] != origin[b]) & (lanes["junction"][a] == lanes["junction"][b])
    lanes["conflict_count"] = np.bincount(a[rivals], minlength=len(lanes))
    lanes["first_conflict"] = lanes["conflict_count"].cumsum() - lanes["conflict_count"]
    return b[rivals]


def find_crosswalks(road_map: RoadMap, lanes: Array, points: Array) -> Array:
    pavement = points[lanes["kind"][points["lane"]] == PAVEMENT]
    pavement_tree = KDTree(xyz(pavement))
    lit = lanes[lanes["light"] != NONE]
    stop_lines = KDTree(xyz(points[lit["first"] + (lit["gate_s"] * lit["density"]).astype(int)]))
    rows = []
    for road in road_map.roads.values():
        for s, t, turn, corners in road.crosswalks:
            (position,), (heading,) = road.reference(np.array([s]))
            size, middle = np.ptp(corners, axis=0), (corners.max(0) + corners.min(0)) / 2
            half = size[0] / 2 if size[0] >= size[1] else 0.5j * size[1]
            local = complex(*middle) + np.array([-half, half])
            ends = position + (1j * t + local * np.exp(1j * wrap_angle(turn))) * np.exp(1j * heading)
            ends = np.column_stack([ends.real, ends.imag, cubics_at(road.elevation, np.array([s, s]))])
            gaps, nearest = pavement_tree.query(ends)
            walkable = gaps.max() < 5
            feet = pavement[nearest] if walkable else {"lane": (NONE, NONE), "s": (0, 0)}
            near = stop_lines.query_ball_point(ends.mean(0), size.max() / 2 + 5, return_sorted=True)
            reach = np.linalg.norm(stop_lines.data[near] - ends.mean(0), axis=1)
            light = lit["light"][near[reach.argmin()]] if near else NONE
            if size.min() > 0:
                rows.append((ends, size.min(), feet["lane"], feet["s"], light))
    return np.array(rows, CROSSWALK)
