"""Packing sampled lanes into a `Network`."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from drivewm.core.errors import InputError, reading
from drivewm.core.geometry import Array, wrap_angle
from drivewm.sim.maps.junctions import find_conflicts, find_crosswalks, mark_turns, place_controls, set_back_gates
from drivewm.sim.maps.lanes import LaneKey, Strip
from drivewm.sim.maps.network import DRIVING, LANE, MAX_LINKS, NONE, PARKING, PAVEMENT, POINT, Network
from drivewm.sim.maps.roads import RoadMap

CORNERING = 2.5  # m/s^2 that drivers accept sideways
TURNING_BACK = math.radians(135)
TURNING_CIRCLE = 7.0  # metres across, for the ego's rear axle at full lock
KINDS = {"sidewalk": PAVEMENT, "walking": PAVEMENT, "parking": PARKING}


def build_network(road_map: RoadMap, all_strips: dict[LaneKey, Strip], source: str) -> Network:
    impassable = set(_turnarounds(all_strips))
    strips = [
        strip
        for key, strip in all_strips.items()
        if (strip.driving or strip.type in KINDS) and key not in impassable
    ]
    if not any(strip.driving for strip in strips):
        raise InputError(f"{source}: has no driving lane")
    numbers = {strip.key: number for number, strip in enumerate(strips)}
    junctions = {name: number for number, name in enumerate(dict.fromkeys(strip.junction for strip in strips))}

    lanes = np.zeros(len(strips), LANE)
    for name in ("predecessor", "left", "right", "light"):
        lanes[name] = NONE
    lanes["kind"] = [KINDS.get(strip.type, DRIVING) for strip in strips]
    lanes["count"] = [len(strip.centre) for strip in strips]
    lanes["first"] = lanes["count"].cumsum() - lanes["count"]
    lanes["length"] = [strip.length for strip in strips]
    lanes["density"] = (lanes["count"] - 1) / lanes["length"]
    lanes["junction"] = [NONE if strip.junction is None else junctions[strip.junction] for strip in strips]

    for number, (strip, lane) in enumerate(zip(strips, lanes)):
        following = [
            numbers[key] for key in strip.successors if key in numbers and _continues(strip, all_strips[key])
        ]
        following = following[:MAX_LINKS]
        lane["successors"][: len(following)], lane["successor_count"] = following, len(following)
        lanes["predecessor"][following] = number
        leftward = 1 if strip.forward else -1
        for side, step in (("left", leftward), ("right", -leftward)):
            key = strip.key._replace(lane=strip.key.lane + step)
            if key in numbers and strip.driving and all_strips[key].driving and strip.junction is None:
                lane[side] = numbers[key]

    points = np.concatenate([_points(strip, number) for number, strip in enumerate(strips)])
    mark_turns(lanes, points)
    lights = place_controls(road_map, strips, lanes)
    set_back_gates(lanes, points)
    with reading(source):
        conflicts = find_conflicts(lanes, points)
    return Network(lanes, points, conflicts, lights, find_crosswalks(road_map, lanes, points))


def _turnarounds(strips: dict[LaneKey, Strip]) -> Iterator[LaneKey]:
    """The junction lanes that turn back within less room than a car needs. SUMO adds one at each street's end."""
    for street in (strip for strip in strips.values() if strip.driving and strip.junction is None):
        for key in street.successors:
            way = [strips[key]]
            while way[-1].junction is not None and len(way[-1].successors) == 1 and len(way) < 8:
                way.append(strips[way[-1].successors[0]])
            turns_back = abs(wrap_angle(way[-1].yaw[0] - street.yaw[-1])) > TURNING_BACK
            if turns_back and math.dist(street.centre[-1, :2], way[-1].centre[0, :2]) < TURNING_CIRCLE:
                yield from (strip.key for strip in way[:-1])


def _continues(strip: Strip, other: Strip) -> bool:
    """Maps also link lanes of different kinds, and lanes that do not meet."""
    alike = KINDS.get(strip.type) == KINDS.get(other.type)
    aligned = abs(wrap_angle(other.yaw[0] - strip.yaw[-1])) < math.pi / 2
    return alike and aligned and math.dist(strip.centre[-1, :2], other.centre[0, :2]) < 5


def _points(strip: Strip, lane: int) -> Array:
    points = np.zeros(len(strip.centre), POINT)
    points["x"], points["y"], points["z"] = strip.centre.T
    points["yaw"], points["cos"], points["sin"] = strip.yaw, np.cos(strip.yaw), np.sin(strip.yaw)
    points["width"], points["speed_limit"], points["lane"] = strip.width, strip.speed_limit, lane
    points["s"] = np.linspace(0, strip.length, len(points))
    curvature = abs(uniform_filter1d(np.gradient(strip.yaw, points["s"][1]), 7))
    points["curve_speed"] = np.sqrt(CORNERING / maximum_filter1d(curvature, 5).clip(1e-4, 0.3))
    return points
