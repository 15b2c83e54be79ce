"""Sampling every lane of a map, in its direction of travel, and joining the lanes up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array, arc_lengths, headings, interpolate
from drivewm.sim.maps.roads import SPEED_LIMIT, Road, RoadMap, Section, Signal

SPACING = 0.5
MAX_WIDTH = 100.0
DEFAULT_SPEED_LIMIT = 50 / 3.6
DRIVING_TYPES = {"driving", "entry", "exit", "onramp", "offramp", "connectingramp", "mwyentry", "mwyexit"}


class LaneKey(NamedTuple):
    road: str
    section: int
    lane: int


@dataclass
class Strip:
    """One lane of one lane section."""

    key: LaneKey
    type: str
    junction: str | None
    forward: bool  # it runs with the road's s
    centre: Array  # (N, 3), evenly spaced
    yaw: Array
    width: Array
    road_s: Array
    speed_limit: Array
    length: float
    successors: list[LaneKey] = field(default_factory=list)

    @property
    def driving(self) -> bool:
        return self.type in DRIVING_TYPES


def faces(signal: Signal, road: Road, lane: int) -> bool:
    if signal.lanes:
        return any(min(ends) <= lane <= max(ends) for ends in signal.lanes)
    return signal.orientation not in ("+", "-") or (signal.orientation == "+") == road.runs_forward(lane)


def sample_lanes(road_map: RoadMap, source: str) -> dict[LaneKey, Strip]:
    strips = {
        strip.key: strip
        for road in road_map.roads.values()
        for number, section in enumerate(road.sections)
        for strip in _section_strips(road, number, section, source)
    }
    for (first, first_end), (second, second_end) in _joints(road_map):
        if first in strips and second in strips:
            for a, a_end, b, b_end in (
                (first, first_end, second, second_end),
                (second, second_end, first, first_end),
            ):
                leaves, enters = (a_end == "end") == strips[a].forward, (b_end == "start") == strips[b].forward
                if leaves and enters and b not in strips[a].successors:
                    strips[a].successors.append(b)
    return strips


def section_grid(section: Section, spacing: float) -> Array:
    """Values of s that stay just inside the section, where the next one's cubics do not yet apply."""
    count = max(2, int(np.ceil((section.end - section.start) / spacing)) + 1)
    return np.linspace(section.start, max(section.end - 1e-7, section.start + 1e-7), count)


def _section_strips(road: Road, number: int, section: Section, source: str) -> Iterator[Strip]:
    s = section_grid(section, SPACING / 2)
    for lane, (inner, outer) in road.edges(section, s).items():
        if lane == 0:
            continue
        forward = road.runs_forward(lane)
        width = np.linalg.norm(outer - inner, axis=1)
        samples = np.column_stack([(inner + outer) / 2, width, s])[:: 1 if forward else -1]
        travelled = arc_lengths(samples[:, :2])
        steady = arc_lengths(samples[:, :3])[-1] < 10 * (section.end - section.start) + MAX_WIDTH
        if not (steady and width.max() < MAX_WIDTH and abs(samples).max() < 1e7):
            raise InputError(f"{source}: road {road.id}, lane {lane}: it jumps, or is over {MAX_WIDTH:g} m wide")
        even = np.linspace(0, travelled[-1], max(2, round(travelled[-1] / SPACING) + 1))
        samples = interpolate(even, travelled, samples)
        if travelled[-1] > 0.05:
            yaw = headings(samples)
        else:  # too short to have a direction of its own
            yaw = np.full(2, road.reference(s[:1])[1][0] + (0 if forward else np.pi))
        yield Strip(
            key=LaneKey(road.id, number, lane),
            type=section.lanes[lane].type,
            junction=road.junction,
            forward=forward,
            centre=samples[:, :3],
            yaw=yaw,
            width=samples[:, 3],
            road_s=samples[:, 4],
            speed_limit=_speed_limits(road, section, lane, samples[:, 4]),
            length=max(float(travelled[-1]), 1e-3),
        )


def _speed_limits(road: Road, section: Section, lane: int, s: Array) -> Array:
    """The road's limit, unless the lane has its own, unless a sign has been passed."""
    limits = np.full(len(s), DEFAULT_SPEED_LIMIT)
    for start, limit in (*sorted(road.speeds), *sorted(section.lanes[lane].speeds)):
        limits[s >= start] = limit
    direction = 1 if road.runs_forward(lane) else -1
    signs = [sign for sign in road.signals if sign.type == SPEED_LIMIT and sign.speed and faces(sign, road, lane)]
    for sign in sorted(signs, key=lambda sign: direction * sign.s):
        limits[direction * (s - sign.s) >= 0] = sign.speed
    return limits


type LaneEnd = tuple[LaneKey, str]


def _joints(road_map: RoadMap) -> Iterator[tuple[LaneEnd, LaneEnd]]:
    """Pairs of lane ends that touch, whichever way the traffic flows."""

    def road_end(road: str, end: str, lane: int) -> LaneEnd:
        return LaneKey(road, 0 if end == "start" else len(road_map.roads[road].sections) - 1, lane), end

    for road in road_map.roads.values():
        for number, section in enumerate(road.sections):
            for lane_id, lane in section.lanes.items():
                for end, step, facing in (("start", -1, "end"), ("end", 1, "start")):
                    here, link = (LaneKey(road.id, number, lane_id), end), road.links.get(end)
                    for other in lane.links[end]:
                        if 0 <= number + step < len(road.sections):
                            yield here, (LaneKey(road.id, number + step, other), facing)
                        elif link and link.kind == "road":
                            yield here, road_end(link.target, link.contact, other)
    for junction, connections in road_map.junctions.items():
        for incoming, connecting, contact, lanes in connections:
            for end, link in road_map.roads[incoming].links.items():
                if link.kind == "junction" and link.target == junction:
                    for start, finish in lanes:
                        yield road_end(incoming, end, start), road_end(connecting, contact, finish)
