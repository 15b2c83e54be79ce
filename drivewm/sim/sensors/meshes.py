"""Triangles with a look and a meaning, and the solids that everything is modelled from."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import Array


class Tag(IntEnum):
    """Semantic classes, numbered as in CARLA 0.9.14 and later."""

    ROAD = 1
    SIDEWALK = 2
    BUILDING = 3
    WALL = 4
    FENCE = 5
    POLE = 6
    TRAFFIC_LIGHT = 7
    TRAFFIC_SIGN = 8
    VEGETATION = 9
    TERRAIN = 10
    SKY = 11
    PEDESTRIAN = 12
    RIDER = 13
    CAR = 14
    TRUCK = 15
    BICYCLE = 19
    STATIC = 20
    ROAD_LINE = 24


# How a surface looks to the sensors. PAINT takes its colour from the instance; the LAMPs shine when it says so.
MATTE, GROUND, FOLIAGE, FACADE, PAINT, WIRE, GLASS, NIGHT_LAMP, TAIL_LAMP, SIGNAL_LAMP = range(10)

TRIANGLE = np.dtype(
    [("corners", "f4", (3, 3)), ("colour", "f4", 3), ("finish", "u1"), ("tag", "u1"), ("closed", "?")], align=True
)
type Vector = tuple[float, float, float]


class Look(NamedTuple):
    colour: Vector
    finish: int
    tag: Tag


def _triangles(corners: Array, look: Look, closed: bool) -> Array:
    mesh = np.zeros(len(corners), TRIANGLE)
    mesh["corners"], mesh["colour"], mesh["finish"], mesh["tag"], mesh["closed"] = corners, *look, closed
    return mesh


def merge(*meshes: Array) -> Array:
    return np.concatenate([np.zeros(0, TRIANGLE), *meshes], dtype=TRIANGLE)


def _band(first: Array, second: Array) -> Array:
    return np.concatenate(
        [np.stack([first[:-1], first[1:], second[1:]], 1), np.stack([first[:-1], second[1:], second[:-1]], 1)]
    )


def _fan(ring: Array) -> Array:
    return np.stack([np.broadcast_to(ring[0], ring[2:].shape), ring[1:-1], ring[2:]], axis=1)


def ribbon(first: Array, second: Array, look: Look) -> Array:
    """The sheet between two (N, 3) lines, visible from both sides."""
    return _triangles(_band(first, second), look, closed=False)


def polygon(ring: Array, look: Look) -> Array:
    """A convex sheet, visible from both sides."""
    return _triangles(_fan(np.asarray(ring, dtype=float)), look, closed=False)


def loft(rings: Array, look: Look) -> Array:
    """The convex solid through (rings, N, 3) outlines. Its triangles face outwards, so its back can be skipped."""
    loops = np.concatenate([rings, rings[:, :1]], axis=1)
    corners = np.concatenate([_fan(rings[0]), _fan(rings[-1]), *map(_band, loops[:-1], loops[1:])])
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    inward = ((corners[:, 0] - rings.mean((0, 1))) * normals).sum(1) < 0
    corners[inward] = corners[inward, ::-1]
    return _triangles(corners[np.linalg.norm(normals, axis=1) > 1e-9], look, closed=True)


def extrude(profile: list[tuple[float, float]], left: float, right: float, look: Look) -> Array:
    """A convex side view, in x and z, drawn out between two values of y."""
    return loft(np.array([[(x, y, z) for x, z in profile] for y in (left, right)]), look)


def block(lower: Vector, upper: Vector, look: Look) -> Array:
    (x0, y0, z0), (x1, y1, z1) = lower, upper
    return extrude([(x0, z0), (x1, z0), (x1, z1), (x0, z1)], y0, y1, look)


def circle(x: float, y: float, radius: float, sides: int) -> list[tuple[float, float]]:
    angles = (math.tau * (side + 0.5) / sides for side in range(sides))
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]


def lathe(levels: list[tuple[float, float]], sides: int, look: Look) -> Array:
    """An upright solid from (z, radius) pairs."""
    return loft(np.array([[(x, y, z) for x, y in circle(0, 0, radius, sides)] for z, radius in levels]), look)


def placed(mesh: Array, position: Array | Vector, yaw: float = 0.0, scale: Array | Vector = (1, 1, 1)) -> Array:
    mesh = mesh.copy()
    cos, sin = math.cos(yaw), math.sin(yaw)
    mesh["corners"] = (mesh["corners"] * scale) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + position
    return mesh
