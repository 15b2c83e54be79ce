"""What stands beside a town's roads: buildings, trees, street lamps, signs and traffic lights."""

import math
import zlib

import numpy as np
from scipy.spatial import KDTree

from drivewm.core.geometry import Array, leftward
from drivewm.sim.maps.network import GIVE_WAY, STOP_SIGN, TRAFFIC_LIGHT, point_index, xyz
from drivewm.sim.maps.town import Town
from drivewm.sim.sensors import models
from drivewm.sim.sensors.meshes import FACADE, Look, Tag, block, placed
from drivewm.sim.traffic.actors import separation

WALLS = np.array(
    [
        (0.66, 0.38, 0.3),
        (0.8, 0.73, 0.6),
        (0.62, 0.63, 0.66),
        (0.85, 0.82, 0.76),
        (0.5, 0.36, 0.3),
        (0.52, 0.6, 0.68),
        (0.78, 0.62, 0.42),
    ]
)
HEAD_HEIGHT, HEAD_BEYOND_LINE = 4.9, 6.0
LAMP_SPACING, TREE_SPACING = 34.0, 17.0


class Furniture:
    """Laid out from the map alone, so a town looks the same in every episode."""

    def __init__(self, town: Town) -> None:
        self.meshes: list[Array] = []
        self.solids: list[tuple[float, ...]] = []  # x, y, cos, sin, half length, half width, z
        self.lamps: list[Array] = []  # the spot that each street lamp lights
        self.signal_heads: list[tuple[int, Array, float]] = []  # light, position, heading of its traffic
        self._town, self._rng = town, np.random.default_rng(zlib.crc32(town.name.lower().encode()))
        self._buildings: list[tuple[float, float, float, float, float, float]] = []
        strips = list(town.strips.values())
        self._any_lane = KDTree(np.concatenate([strip.centre[::2, :2] for strip in strips]))
        self._signals()
        for middle, outward, width in self._verges():
            self._street_side(middle, outward, width)

    def _verges(self) -> list[tuple[Array, Array, Array]]:
        """The outermost lane on each side of each street: its centre line, outward direction and width."""
        outermost = {}
        for key, strip in sorted(self._town.strips.items(), key=lambda item: abs(item[0].lane)):
            if strip.junction is None and strip.length > 8 and strip.width.max() > 0.1:
                outermost[key.road, key.section, key.lane > 0] = strip
        return [
            (strip.centre, leftward(strip.yaw) * (1 if (strip.key.lane > 0) == strip.forward else -1), strip.width)
            for strip in outermost.values()
        ]

    def _clear_of_traffic(self, position: Array, margin: float) -> bool:
        distance, nearest = self._town.nearest_driving_points(position[:2])
        return bool(distance > self._town.network.points["width"][nearest] / 2 + margin)

    def _post(self, mesh: Array, position: Array, yaw: float, scale: float = 1.0) -> None:
        self.meshes.append(placed(mesh, position, yaw, (scale, scale, scale)))
        self.solids.append((position[0], position[1], 1.0, 0.0, 0.15, 0.15, position[2]))

    def _street_side(self, middle: Array, outward: Array, width: Array) -> None:
        rng = self._rng

        def beside(distance: float, beyond_edge: float) -> tuple[Array, float]:
            index = min(int(distance * 2), len(middle) - 1)
            position = middle[index] + np.append(outward[index], 0) * (width[index] / 2 + beyond_edge)
            return position, math.atan2(-outward[index, 1], -outward[index, 0])

        length = len(middle) / 2
        for distance in np.arange(rng.uniform(2, 20), length, LAMP_SPACING):
            position, inward = beside(distance, -0.2)
            if self._clear_of_traffic(position, 1.5):
                self._post(_STREET_LAMP, position, inward)
                self.lamps.append(position[:2] + 5 * np.array([math.cos(inward), math.sin(inward)]))
        for distance in np.arange(rng.uniform(2, 15), length, TREE_SPACING):
            position, _ = beside(distance + rng.uniform(-2, 2), 0.8)
            if rng.random() < 0.45 and self._clear_of_traffic(position, 3.5):
                self._post(_TREE, position, rng.uniform(0, math.tau), rng.uniform(0.9, 1.25))
        distance = 0.0
        while distance < length - 6:
            frontage, depth = 3.0 * rng.integers(4, 9), 3.0 * rng.integers(3, 6)
            position, inward = beside(distance + frontage / 2, rng.uniform(2.5, 5) + depth / 2)
            built = rng.random() < 0.9 and self._building(position, inward, depth, frontage)
            distance += frontage + rng.uniform(0.5, 5) if built else 6.0

    def _building(self, position: Array, yaw: float, depth: float, frontage: float) -> bool:
        x, y, z = position.tolist()
        cos, sin = math.cos(yaw), math.sin(yaw)
        footprint = (x, y, cos, sin, depth / 2, frontage / 2)
        near = self._any_lane.data[self._any_lane.query_ball_point((x, y), math.hypot(depth, frontage) / 2 + 5)]
        local = abs((near - (x, y)) @ np.array([[cos, -sin], [sin, cos]]))
        if (local < (depth / 2 + 3, frontage / 2 + 3)).all(axis=1).any():
            return False
        if any(
            abs(other[0] - x) < 30 and abs(other[1] - y) < 30 and separation(footprint, other) < 0.3
            for other in self._buildings
        ):
            return False
        colour = WALLS[self._rng.integers(len(WALLS))] * self._rng.uniform(0.9, 1.08)
        shape = placed(_CUBE, (x, y, z - 9), yaw, (depth, frontage, 9.6 + 3.0 * self._rng.integers(2, 7)))
        shape["colour"] = colour
        self.meshes.append(shape)
        self._buildings.append(footprint)
        self.solids.append((*footprint, z))
        return True

    def _signals(self) -> None:
        lanes, points = self._town.network[:2]
        posts: dict[tuple[int, int], Array] = {}
        for number in np.flatnonzero(lanes["control"] >= GIVE_WAY).tolist():
            lane = lanes[number]
            point = points[point_index(lanes, number, lane["gate_s"])]
            line, yaw = xyz(point), float(point["yaw"])
            ahead, right = (
                np.array([math.cos(yaw), math.sin(yaw), 0]),
                np.array([math.sin(yaw), -math.cos(yaw), 0]),
            )
            foot = next(
                (line + right * step for step in range(2, 30) if self._clear_of_traffic(line + right * step, 2.7)),
                None,
            )
            if foot is None or (int(lane["predecessor"]), int(lane["light"])) in posts:
                continue
            shared = next((post for post in posts.values() if np.linalg.norm(post - foot) < 2), None)
            posts[int(lane["predecessor"]), int(lane["light"])] = foot = foot if shared is None else shared
            if lane["control"] != TRAFFIC_LIGHT:
                if shared is None:
                    self._post(_STOP if lane["control"] == STOP_SIGN else _GIVE_WAY, foot, yaw)
                continue
            if shared is None:
                self._post(_MAST, foot, yaw)
            head = line + ahead * HEAD_BEYOND_LINE + (0, 0, HEAD_HEIGHT)
            dx, dy, _ = head - foot
            self.meshes.append(placed(_ARM, foot, math.atan2(dy, dx), (math.hypot(dx, dy), 1, 1)))
            self.signal_heads.append((int(lane["light"]), head, yaw))


_STREET_LAMP, _TREE, _MAST = models.street_lamp(), models.tree(), models.pole(HEAD_HEIGHT + 1)
_STOP, _GIVE_WAY = models.sign((0.85, 0.08, 0.08), 8), models.sign((0.95, 0.8, 0.1), 4)
_ARM = block((0, -0.07, HEAD_HEIGHT + 0.8), (1, 0.07, HEAD_HEIGHT + 0.94), models.POLE)
_CUBE = block((-0.5, -0.5, 0), (0.5, 0.5, 1), Look((1, 1, 1), FACADE, Tag.BUILDING))
