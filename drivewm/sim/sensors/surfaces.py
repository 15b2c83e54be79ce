"""The ground of a town: carriageways, pavements, markings and terrain."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.ndimage import distance_transform_edt, minimum_filter
from scipy.spatial import ConvexHull

from drivewm.core.geometry import Array, interpolate, leftward
from drivewm.sim.maps.lanes import section_grid
from drivewm.sim.maps.network import DRIVING, NONE, STOP_SIGN, lane_pose, point_index, xyz
from drivewm.sim.maps.roads import Mark, Section
from drivewm.sim.maps.town import Town
from drivewm.sim.sensors.meshes import GROUND, Look, Tag, polygon, ribbon
from drivewm.sim.traffic.walkers import KERB_HEIGHT

ASPHALT = Look((0.27, 0.27, 0.29), GROUND, Tag.ROAD)
PARKING = Look((0.32, 0.315, 0.32), GROUND, Tag.ROAD)
PAVING = Look((0.6, 0.58, 0.54), GROUND, Tag.SIDEWALK)
GRASS = Look((0.3, 0.42, 0.2), GROUND, Tag.TERRAIN)
WHITE_LINE = Look((0.92, 0.92, 0.9), GROUND, Tag.ROAD_LINE)
YELLOW_LINE = Look((0.92, 0.76, 0.2), GROUND, Tag.ROAD_LINE)
RAISED = {"sidewalk", "walking", "median"}
PAINT_LIFT = np.array([0, 0, 0.015])
TOLERANCE, LONGEST_PIECE = 0.04, 25.0
LINE_WIDTH, DASH, DASH_PERIOD = 0.16, 3.0, 8.0
TERRAIN_MARGIN = 300.0


def ground_meshes(town: Town) -> Iterator[Array]:
    for road in town.road_map.roads.values():
        for section in road.sections:
            s = section_grid(section, 0.5)
            yield from _section(section, s, road.edges(section, s))
    yield from _junction_fill(town)
    yield from _stop_lines(town)
    yield from _zebras(town)
    yield from _terrain(town)


def _corners(s: Array, lines: list[Array]) -> Array:
    """The fewest samples that follow every line to within the tolerance."""
    bend = np.max([np.linalg.norm(np.diff(line, 2, axis=0), axis=1) for line in lines], axis=0)
    effort = (np.sqrt(bend / (8 * TOLERANCE)) + np.diff(s)[1:] / LONGEST_PIECE).cumsum()
    return np.concatenate([[0], 1 + np.flatnonzero(np.diff(effort.astype(int), prepend=0)), [len(s) - 1]])


def _section(section: Section, s: Array, edges: dict[int, tuple[Array, Array]]) -> Iterator[Array]:
    kept = _corners(s, [outer for _, outer in edges.values()])
    for number, lane in section.lanes.items():
        inner, outer = (edge[kept] for edge in edges[number])
        if lane.type in RAISED:
            step = np.array([0, 0, KERB_HEIGHT])
            yield ribbon(inner + step, outer + step, PAVING)
            yield ribbon(inner, inner + step, PAVING._replace(colour=(0.5, 0.49, 0.46)))
        elif abs(outer - inner).max() > 0.01:
            yield ribbon(inner, outer, PARKING if lane.type == "parking" else ASPHALT)
        # Maps repeat a marking many times over; only its changes matter.
        marks = lane.marks[:1] + [mark for before, mark in pairwise(lane.marks) if before[1:] != mark[1:]]
        for mark, end in zip(marks, [*(mark.s for mark in marks[1:]), section.end]):
            yield from _marking(mark, end, s[kept], outer)


def _marking(mark: Mark, end: float, s: Array, line: Array) -> Iterator[Array]:
    patterns = [pattern for pattern in mark.pattern.split() if pattern in ("solid", "broken")]
    if not patterns:
        return
    tangent = np.gradient(line, axis=0)
    left = np.pad(leftward(np.arctan2(tangent[:, 1], tangent[:, 0])), ((0, 0), (0, 1)))
    for place, pattern in enumerate(patterns):
        stretches = [np.concatenate([[mark.s], s[(s > mark.s) & (s < end)], [end]])]
        if pattern == "broken":
            starts = np.arange(mark.s // DASH_PERIOD * DASH_PERIOD, end, DASH_PERIOD)
            stretches = [np.clip([start, start + DASH], mark.s, end) for start in starts]
        offset = 2 * LINE_WIDTH * (place - (len(patterns) - 1) / 2)
        for stretch in stretches:
            if stretch[-1] - stretch[0] > 0.05:
                middle, across = (
                    interpolate(stretch, s, line + offset * left) + PAINT_LIFT,
                    interpolate(stretch, s, left),
                )
                look = YELLOW_LINE if mark.colour == "yellow" else WHITE_LINE
                yield ribbon(middle - across * LINE_WIDTH / 2, middle + across * LINE_WIDTH / 2, look)


def _junction_fill(town: Town) -> Iterator[Array]:
    """Asphalt in the gaps between the lanes of each level junction."""
    lanes, points = town.network[:2]
    inside = points[(lanes["junction"] != NONE)[points["lane"]] & (lanes["kind"] == DRIVING)[points["lane"]]]
    junction = lanes["junction"][inside["lane"]]
    for number in np.unique(junction):
        cloud = xyz(inside[junction == number])
        if len(cloud) > 3 and np.ptp(cloud[:, 2]) < 0.1:
            ring = cloud[ConvexHull(cloud[:, :2], qhull_options="QJ").vertices]
            ring = ring[np.linalg.norm(ring - np.roll(ring, 1, axis=0), axis=1) > 1]
            if len(ring) > 2:
                yield polygon(
                    np.column_stack([ring[:, :2], np.full(len(ring), cloud[:, 2].min() - 0.02)]), ASPHALT
                )


def _stripe(start: Array, end: Array, width: float) -> Array:
    across = np.append(leftward(np.arctan2(*(end - start)[1::-1])), 0) * width / 2
    line = np.stack([start, end]) + PAINT_LIFT
    return ribbon(line - across, line + across, WHITE_LINE)


def _stop_lines(town: Town) -> Iterator[Array]:
    lanes, points = town.network[:2]
    for number in np.flatnonzero(lanes["control"] >= STOP_SIGN).tolist():
        *middle, yaw = lane_pose(lanes, points, number, lanes["gate_s"][number])
        half = np.append(leftward(np.array(yaw)), 0) * points["width"][point_index(lanes, number, 0.0)] / 2
        yield _stripe(middle - half, middle + half, 0.45)


def _zebras(town: Town) -> Iterator[Array]:
    for crosswalk in town.network.crosswalks:
        start, end = crosswalk["ends"]
        count = min(int(np.linalg.norm(end - start) / 1.2), 60)
        for stripe in range(count):
            near, far = start + (stripe + np.array([[0.25], [0.75]])) / count * (end - start)
            yield _stripe(near, far, crosswalk["width"])


def _terrain(town: Town) -> Iterator[Array]:
    """A height field that stays under every road."""
    points = xyz(town.network.points)
    level = np.ptp(points[:, 2]) < 0.05
    lower = points[:, :2].min(0) - TERRAIN_MARGIN
    extent = points[:, :2].max(0) + TERRAIN_MARGIN - lower
    cell = max(150.0 if level else 16.0, extent.max() / 200)
    heights = np.full((extent // cell + 2).astype(int), np.inf)
    np.minimum.at(heights, tuple(np.rint((points[:, :2] - lower) / cell).astype(int).T), points[:, 2])
    heights = minimum_filter(heights, 3)
    heights = heights[
        tuple(distance_transform_edt(np.isinf(heights), return_distances=False, return_indices=True))
    ]
    grid = np.dstack([lower + cell * np.moveaxis(np.indices(heights.shape), 0, -1), heights - 0.06])
    for first, second in pairwise(grid):
        yield ribbon(first, second, GRASS)
