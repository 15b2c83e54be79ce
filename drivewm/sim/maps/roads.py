"""What an OpenDRIVE file says, and where that puts each lane."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import Array
from drivewm.sim.maps.curves import Geometry, cubics_at, piece_at

LIGHT, STOP, YIELD, SPEED_LIMIT = "1000001", "206", "205", "274"


class Mark(NamedTuple):
    s: float
    pattern: str
    colour: str


class Link(NamedTuple):
    kind: str  # "road" or "junction"
    target: str
    contact: str  # "start" or "end" of the other road


@dataclass(frozen=True)
class Lane:
    type: str
    widths: Array  # cubics, starting at road s
    borders: Array  # the other way to give a lane's shape: the offset of its outer edge
    marks: list[Mark]  # on the outer edge
    speeds: list[tuple[float, float]]
    links: dict[str, list[int]]  # lanes that it joins at its "start" and its "end"


@dataclass(frozen=True)
class Section:
    start: float
    end: float
    lanes: dict[int, Lane]  # by id, with the centre line as 0


class Signal(NamedTuple):
    """A signal, or a reference to one, at the place where it applies."""

    id: str
    type: str
    s: float
    orientation: str
    lanes: list[tuple[int, int]]  # ranges of lane ids; none means all that face it
    speed: float


@dataclass(frozen=True)
class Road:
    id: str
    junction: str | None
    length: float
    left_handed: bool
    geometries: list[Geometry]
    elevation: Array
    lane_offset: Array
    sections: list[Section]
    links: dict[str, Link]  # at its "start" and its "end"
    speeds: list[tuple[float, float]]
    signals: list[Signal]
    crosswalks: list[tuple[float, float, float, Array]]  # s, t, heading and (N, 2) corners around that point

    def runs_forward(self, lane: int) -> bool:
        return (lane < 0) != self.left_handed

    def reference(self, s: Array) -> tuple[Array, Array]:
        """The reference line's position, as x + iy, and its heading."""
        position, heading = np.empty(len(s), complex), np.empty(len(s))
        piece = piece_at([geometry.s for geometry in self.geometries], s)
        for index in np.unique(piece):
            geometry, chosen = self.geometries[index], piece == index
            position[chosen], heading[chosen] = geometry.at(s[chosen] - geometry.s)
        return position, heading

    def edges(self, section: Section, s: Array) -> dict[int, tuple[Array, Array]]:
        """The (N, 3) inner and outer edge of each lane."""
        position, heading = self.reference(s)
        left, z = 1j * np.exp(1j * heading), cubics_at(self.elevation, s)

        def line(offset: Array) -> Array:
            points = position + offset * left
            return np.stack([points.real, points.imag, z], axis=1)

        middle = cubics_at(self.lane_offset, s)
        edges = {0: (line(middle), line(middle))}
        for side in (1, -1):
            offset, inner = middle, edges[0][1]
            for number in sorted((number for number in section.lanes if number * side > 0), key=abs):
                lane = section.lanes[number]
                if len(lane.widths) or not len(lane.borders):
                    offset = offset + side * cubics_at(lane.widths, s)
                else:
                    offset = cubics_at(lane.borders, s)
                edges[number] = inner, line(offset)
                inner = edges[number][1]
        return edges


class Connection(NamedTuple):
    incoming: str
    connecting: str
    contact: str
    lanes: list[tuple[int, int]]


@dataclass(frozen=True)
class RoadMap:
    roads: dict[str, Road]
    junctions: dict[str, list[Connection]]
    controllers: dict[str, str]  # the controller of each signal that has one
