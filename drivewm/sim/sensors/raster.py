"""Ray casting for sensors whose rays share an origin and form a grid.

The ray of row r and column c points along (x[c], y[c], z[r]), for a spinning LiDAR and a pinhole camera alike.
So each triangle is projected onto that grid and tested, exactly, against the few rays that it can reach. A
test is four dot products, which vectorise along a row, and no tree has to be built or walked.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel

NEAR = 0.05
SLOPE_BINS = 4096
MISS = -1
f32: Any = np.float32
type Point = tuple[float, float, float]  # float32 once compiled

# A triangle that some ray may have hit, with its unit normal in the sensor's frame.
FACE = np.dtype([("instance", "i4"), ("triangle", "i4"), ("normal", "f4", 3)])


class RayGrid(NamedTuple):
    x: Array  # (columns,) float32
    y: Array
    z: Array  # (rows,) float32, falling
    spinning: bool  # columns go round anticlockwise from +x; otherwise x is one and y falls evenly
    rows_above: Array  # for even steps down the range of z, how many rows are higher


class Hits(NamedTuple):
    nearness: Array  # (rows, columns) float32: one over the multiple of the ray's direction at which it hits
    face: Array  # (rows, columns) int32 into `faces`, or MISS
    faces: Array


def ray_grid(x: Array, y: Array, z: Array, spinning: bool) -> RayGrid:
    z = z.astype(f32)
    rows_above = np.searchsorted(-z, -np.linspace(z[0] + 1e-3, z[-1] - 1e-3, SLOPE_BINS + 1)).astype(np.int32)
    return RayGrid(x.astype(f32), y.astype(f32), z, spinning, rows_above)


def cast(grid: RayGrid, triangles: Array, instances: Array, world_from_sensor: Array, reach: float) -> Hits:
    """Hits beyond `reach` may be missing."""
    return Hits(*_cast(*grid, triangles, instances, world_from_sensor, reach))


@kernel(inline=True, fastmath=True)
def _cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel(inline=True, fastmath=True)
def _minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel(inline=True, fastmath=True)
def _scaled(a: Point, factor: float) -> Point:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel(inline=True, fastmath=True)
def _corner(m: Array, corners: Array, index: int) -> Point:
    x, y, z = corners[index, 0], corners[index, 1], corners[index, 2]
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )


@kernel(inline=True, fastmath=True)
def _turns(p: Point) -> float:
    """Azimuth in turns, from -0.5 to 0.5, to within 2e-5."""
    ratio = min(abs(p[0]), abs(p[1])) / (max(abs(p[0]), abs(p[1])) + 1e-20)
    square = ratio * ratio
    turns = ratio * (0.159031 + square * (-0.051116 + square * (0.023279 - 0.006206 * square)))
    turns = 0.25 - turns if abs(p[1]) > abs(p[0]) else turns
    turns = 0.5 - turns if p[0] < 0 else turns
    return -turns if p[1] < 0 else turns


@kernel(inline=True, fastmath=True)
def _axis_distance_squared(a: Point, b: Point) -> float:
    """From the sensor's upright axis to an edge."""
    dx, dy = b[0] - a[0], b[1] - a[1]
    share = min(max(-(a[0] * dx + a[1] * dy) / (dx * dx + dy * dy + f32(1e-20)), f32(0)), f32(1))
    return (a[0] + share * dx) ** 2 + (a[1] + share * dy) ** 2


type Bounds = tuple[float, float, float, float]  # first and last column, lowest and highest z of a ray


@kernel(inline=True, fastmath=True)
def _spinning_bounds(a: Point, b: Point, c: Point, columns: int) -> Bounds:
    first = _turns(a)
    second, third = _turns(b) - first, _turns(c) - first
    second, third = second - np.floor(second + 0.5), third - np.floor(third + 0.5)
    start, end = first + min(0.0, second, third) - 5e-5, first + max(0.0, second, third) + 5e-5
    if math.ceil(start * columns) > end * columns:  # most far triangles lie between two columns
        return start * columns, end * columns, 0.0, 0.0
    nearest = math.sqrt(
        min(_axis_distance_squared(a, b), _axis_distance_squared(b, c), _axis_distance_squared(c, a))
    )
    if end - start > 0.499:  # it surrounds the axis
        start, end, nearest = 0.0, 1 - 0.5 / columns, 0.0
    farthest = math.sqrt(max(a[0] ** 2 + a[1] ** 2, b[0] ** 2 + b[1] ** 2, c[0] ** 2 + c[1] ** 2))
    low, high = min(a[2], b[2], c[2]), max(a[2], b[2], c[2])
    inner, outer = nearest + 1e-9, farthest + 1e-9
    return (
        start * columns,
        end * columns,
        low / (inner if low < 0 else outer),
        high / (outer if high < 0 else inner),
    )


@kernel(inline=True, fastmath=True)
def _edge_bounds(a: Point, b: Point, bounds: Bounds) -> Bounds:
    """Widen (y, y, z, z) bounds in the image plane by an edge's start, and by where it passes the near plane."""
    if a[0] >= NEAR:
        y, z = a[1] / a[0], a[2] / a[0]
        bounds = min(bounds[0], y), max(bounds[1], y), min(bounds[2], z), max(bounds[3], z)
    if (a[0] >= NEAR) != (b[0] >= NEAR):
        share = (NEAR - a[0]) / (b[0] - a[0])
        y, z = (a[1] + share * (b[1] - a[1])) / NEAR, (a[2] + share * (b[2] - a[2])) / NEAR
        bounds = min(bounds[0], y), max(bounds[1], y), min(bounds[2], z), max(bounds[3], z)
    return bounds


@kernel(inline=True, fastmath=True)
def _pinhole_bounds(a: Point, b: Point, c: Point, left: float, focal: float, columns: int) -> Bounds:
    plane = _edge_bounds(c, a, _edge_bounds(b, c, _edge_bounds(a, b, (1e9, -1e9, 1e9, -1e9))))
    start, end = (left - plane[1]) * focal - 0.01, (left - plane[0]) * focal + 0.01
    return min(max(start, 0.0), columns), max(min(end, columns - 1.0), -1.0), plane[2], plane[3]


@kernel(inline=True, fastmath=True)
def _place(instance: np.record, world_from_sensor: Array, m: Array) -> None:
    """Fill `m` with sensor_from_instance. The subtraction is in float64, so far-off towns lose no precision."""
    w = world_from_sensor
    dx, dy, dz = instance.x - w[0, 3], instance.y - w[1, 3], instance.z - w[2, 3]
    for row in range(3):
        ahead = w[0, row] * instance.cos + w[1, row] * instance.sin
        m[row, 0] = (ahead - w[2, row] * instance.pitch) * instance.scale[0]
        m[row, 1] = (w[1, row] * instance.cos - w[0, row] * instance.sin) * instance.scale[1]
        m[row, 2] = (w[2, row] + ahead * instance.pitch) * instance.scale[2]
        m[row, 3] = w[0, row] * dx + w[1, row] * dy + w[2, row] * dz


@kernel(inline=True, fastmath=True)
def _fill(
    x: Array,
    y: Array,
    z: Array,
    nearness: Array,
    face: Array,
    box: tuple[int, int, int, int],
    planes: tuple[Point, ...],
    number: int,
) -> None:
    """Test a box of rays against the planes through the sensor and each edge, and keep the nearer hits."""
    first, second, third, surface = planes
    for row in range(np.uint64(box[0]), np.uint64(box[1])):  # unsigned, or numba's wrap-around blocks SIMD
        up = z[row]
        for column in range(np.uint64(box[2]), np.uint64(box[3])):
            dx, dy = x[column], y[column]
            near = surface[0] * dx + surface[1] * dy + surface[2] * up
            hit = (
                (first[0] * dx + first[1] * dy + first[2] * up >= 0)
                & (second[0] * dx + second[1] * dy + second[2] * up >= 0)
                & (third[0] * dx + third[1] * dy + third[2] * up >= 0)
                & (near > nearness[row, column])
            )
            if hit:
                nearness[row, column], face[row, column] = near, number


@kernel(inline=True, fastmath=True)
def _edge_plane(a: Point, b: Point, side: float) -> Point:
    return _scaled(_cross(a, _minus(b, a)), side)


@kernel(inline=True, fastmath=True)
def _hidden(m: Array, radius: float, nearness: Array, rows_above: Array, top: float, bins: float) -> bool:
    """Whether every ray of a spinning sensor that could reach an instance has already hit something nearer."""
    columns, inner = nearness.shape[1], math.hypot(m[0, 3], m[1, 3]) - radius
    if inner < 2 * radius:
        return False
    middle, half = _turns((m[0, 3], m[1, 3], m[2, 3])) * columns, radius / inner / math.tau * columns + 1
    spread = (radius + abs(m[2, 3]) * radius / inner) / inner
    slope = m[2, 3] / (inner + radius)
    high = rows_above[int(min(max((top - slope - spread) * bins - 0.05, 0), SLOPE_BINS))]
    low = rows_above[int(min(max((top - slope + spread) * bins + 1.05, 0), SLOPE_BINS))]
    for row in range(high, low):
        for column in range(math.ceil(middle - half), math.floor(middle + half) + 1):
            if nearness[row, column] * inner < 1:  # a negative column counts from the end, as it should
                return False
    return True


@kernel(fastmath=True)
def _cast(
    x: Array,
    y: Array,
    z: Array,
    spinning: bool,
    rows_above: Array,
    triangles: Array,
    instances: Array,
    world_from_sensor: Array,
    reach: float,
) -> tuple[Array, Array, Array]:
    rows, columns = len(z), len(x)
    nearness, face = np.zeros((rows, columns), f32), np.full((rows, columns), MISS, np.int32)
    faces, count = np.empty(np.int64(instances["count"].sum()), FACE), 0
    m = np.empty((3, 4), f32)
    top, bins = z[0] + 1e-3, SLOPE_BINS / (z[0] - z[-1] + 2e-3)
    focal = (columns - 1) / (y[0] - y[-1]) if columns > 1 else 1.0
    left_norm, right_norm = math.hypot(1, y[0]), math.hypot(1, y[-1])

    for index in range(len(instances)):
        instance = instances[index]
        dx, dy = instance.x - world_from_sensor[0, 3], instance.y - world_from_sensor[1, 3]
        if dx * dx + dy * dy > (reach + instance.radius) ** 2:
            continue
        _place(instance, world_from_sensor, m)
        aside = max((m[1, 3] - y[0] * m[0, 3]) / left_norm, (y[-1] * m[0, 3] - m[1, 3]) / right_norm)
        if not spinning and aside > instance.radius:
            continue
        if spinning and _hidden(m, instance.radius, nearness, rows_above, top, bins):
            continue
        for number in range(instance.first, instance.first + instance.count):
            corners = triangles[number].corners
            a, b, c = _corner(m, corners, 0), _corner(m, corners, 1), _corner(m, corners, 2)
            normal = _cross(_minus(b, a), _minus(c, a))
            volume = normal[0] * a[0] + normal[1] * a[1] + normal[2] * a[2]
            if abs(volume) < 1e-9 or (volume > 0 and triangles[number].closed):
                continue
            bounds = (
                _spinning_bounds(a, b, c, columns) if spinning else _pinhole_bounds(a, b, c, y[0], focal, columns)
            )
            start, stop = math.ceil(bounds[0]), math.floor(bounds[1]) + 1
            high = rows_above[int(min(max((top - bounds[3]) * bins - 0.05, 0), SLOPE_BINS))]
            low = rows_above[int(min(max((top - bounds[2]) * bins + 1.05, 0), SLOPE_BINS))]
            if start >= stop or high >= low:
                continue
            side = f32(1) if volume > 0 else f32(-1)
            planes = (
                _edge_plane(a, b, side),
                _edge_plane(b, c, side),
                _edge_plane(c, a, side),
                _scaled(normal, f32(1) / volume),
            )
            if start < 0:  # a spinning sensor's columns wrap round
                _fill(x, y, z, nearness, face, (high, low, start + columns, min(stop, 0) + columns), planes, count)
            _fill(x, y, z, nearness, face, (high, low, max(start, 0), max(stop, 0)), planes, count)
            facing = _scaled(normal, -side / f32(math.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2)))
            faces[count].instance, faces[count].triangle = index, number
            faces[count].normal[0], faces[count].normal[1], faces[count].normal[2] = facing
            count += 1
    return nearness, face, faces[:count]
