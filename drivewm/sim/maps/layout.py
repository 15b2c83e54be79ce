"""A town's street plan, from a seed: a bent grid with some streets left out."""

import cmath
import math
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np

LANE_WIDTH, PARKING_WIDTH, PAVEMENT_WIDTH = 3.5, 2.4, 3.0
STUB = 25.0  # streets meet a junction straight for this long

type Node = tuple[int, int]


@dataclass
class Street:
    """Positions are x + iy. `corners` runs from one junction's mouth to the other's."""

    id: int
    lanes: int  # in each direction
    speed_kmh: int
    corners: list[complex]
    junctions: tuple[int, int]


@dataclass
class Arm:
    street: Street
    contact: str  # the street's end that is at this junction
    mouth: complex
    outward: complex  # unit vector


@dataclass
class Junction:
    id: int
    control: str  # "lights", "stop" or "none"
    arms: list[Arm] = field(default_factory=list)  # anticlockwise


def _unit(vector: complex) -> complex:
    return vector / abs(vector)


def _chains(columns: int, rows: int, rng: np.random.Generator) -> list[list[Node]]:
    """Streets as lists of grid nodes. The grid's four corners are bends, and all other nodes are junctions."""
    nodes = list(product(range(columns), range(rows)))
    edges = [
        [(x, y), (x + dx, y + dy)] for x, y in nodes for dx, dy in ((1, 0), (0, 1)) if (x + dx, y + dy) in nodes
    ]
    for index in rng.permutation(len(edges))[: len(edges) // 4].tolist():
        if all(sum(node in edge for edge in edges) == 4 for node in edges[index]):
            edges[index] = []
    for corner in product((0, columns - 1), (0, rows - 1)):
        first, second = (edge for edge in edges if corner in edge)
        first[:] = [
            *(node for node in first if node != corner),
            corner,
            *(node for node in second if node != corner),
        ]
        second.clear()
    return [edge for edge in edges if edge]


def plan_town(seed: int) -> tuple[list[Street], list[Junction]]:
    rng = np.random.default_rng([seed, 17])
    columns, rows = rng.integers(4, 6), 4
    xs, ys = (rng.uniform(115, 165, count).cumsum() for count in (columns, rows))
    turn = cmath.exp(1j * rng.uniform(0, math.tau))
    place = {
        (x, y): turn * complex(xs[x] - xs.mean() + rng.uniform(-9, 9), ys[y] - ys.mean() + rng.uniform(-9, 9))
        for x, y in product(range(columns), range(rows))
    }
    # A street keeps its width across town, and the ring road keeps it all the way round.
    lanes = [1 + (rng.random(count) < 0.4) for count in (columns, rows)]
    lanes[0][[0, -1]] = lanes[1][[0, -1]] = 1 + (rng.random() < 0.4)

    chains = _chains(int(columns), rows, rng)
    counts = [int(lanes[0][a[0]] if a[0] == b[0] else lanes[1][a[1]]) for a, b, *_ in chains]
    junctions: dict[Node, Junction] = {}
    streets: list[Street] = []
    for chain, count in zip(chains, counts):
        ends = []
        for node, neighbour in (chain[:2], chain[:-3:-1]):
            control = str(rng.choice(["lights", "stop", "none"], p=[0.7, 0.15, 0.15]))
            junction = junctions.setdefault(node, Junction(1000 + len(junctions), control))
            widest = max(width for other, width in zip(chains, counts) if node in other)
            outward = _unit(place[neighbour] - place[node])
            setback = widest * LANE_WIDTH + PARKING_WIDTH + PAVEMENT_WIDTH + 5
            ends.append((junction, place[node] + setback * outward, outward))
        (first, start, ahead), (last, end, back) = ends
        bends = [place[chain[1]]] if len(chain) == 3 else []
        if not bends and rng.random() < 0.5:
            swing = 1j * ahead * rng.uniform(0.06, 0.14) * rng.choice([-1, 1]) * (abs(end - start) - 2 * STUB)
            bends = [start + STUB * ahead, (start + end) / 2 + swing, end + STUB * back]
        speed = 50 if count == 2 else int(rng.choice([30, 40]))
        streets.append(Street(len(streets), count, speed, [start, *bends, end], (first.id, last.id)))
        for contact, (junction, mouth, outward) in zip(("start", "end"), ends):
            junction.arms.append(Arm(streets[-1], contact, mouth, outward))
    for junction in junctions.values():
        junction.arms.sort(key=lambda arm: cmath.phase(arm.outward))
    return streets, list(junctions.values())


type Piece = tuple[complex, float, float, float]  # start, heading, length, curvature


def fillet(corners: list[complex], longest_tangent: float) -> list[Piece]:
    """Lines and arcs along a polyline, with each corner rounded as widely as its neighbours allow."""
    legs = [b - a for a, b in pairwise(corners)]
    room = [abs(leg) / (1 if index in (0, len(legs) - 1) else 2) for index, leg in enumerate(legs)]
    pieces: list[Piece] = []
    position = corners[0]
    for index, leg in enumerate(legs):
        turn = cmath.phase(legs[index + 1] / leg) if index + 1 < len(legs) else 0.0
        tangent = min(longest_tangent, *room[index : index + 2]) if abs(turn) > 1e-6 else 0.0
        bend = corners[index + 1] - tangent * _unit(leg)
        if abs(bend - position) > 1e-4:
            pieces.append((position, cmath.phase(leg), abs(bend - position), 0.0))
        position = bend
        if tangent:
            curvature = math.tan(turn / 2) / tangent
            pieces.append((bend, cmath.phase(leg), turn / curvature, curvature))
            position = corners[index + 1] + tangent * _unit(legs[index + 1])
    return pieces


def join_poses(start: complex, ahead: complex, end: complex, arrival: complex) -> list[Piece]:
    """From one position and unit direction to another: one arc for a turn, two for going straight on."""
    cross = (ahead.conjugate() * arrival).imag
    if abs(cross) > 0.6:
        corners = [start + ahead * ((end - start).conjugate() * arrival).imag / cross]
    else:
        corners = [start + ahead * abs(end - start) / 4, end - arrival * abs(end - start) / 4]
    return fillet([start, *corners, end], math.inf)
