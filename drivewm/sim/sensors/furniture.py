"""What stands beside a town's roads: plots of land, trees, street lamps, signs and traffic lights."""

import math
import zlib

import numpy as np

from drivewm.core.geometry import Array
from drivewm.sim.maps.network import GIVE_WAY, STOP_SIGN, TRAFFIC_LIGHT, point_index, xyz
from drivewm.sim.maps.town import Town
from drivewm.sim.sensors import models
from drivewm.sim.sensors.meshes import block, placed
from drivewm.sim.sensors.neighbourhood import Neighbourhoods
from drivewm.sim.sensors.roadside import FIXTURE, Roadside, Verge, verges_of

HEAD_HEIGHT, HEAD_BEYOND_LINE = 4.9, 6.0
LAMP_SPACING, TREE_SPACING = 34.0, 17.0


class Furniture:
    """Laid out from the map alone, so a town looks the same in every episode."""

    def __init__(self, town: Town) -> None:
        self._town, self._rng = town, np.random.default_rng(zlib.crc32(town.name.lower().encode()))
        verges = verges_of(town)
        roadside = Roadside(town, verges, self._rng)
        self.meshes, self._fixtures = roadside.meshes, roadside.fixtures
        self.lamps: list[Array] = []  # the spot that each street lamp lights
        self.signal_heads: list[tuple[int, Array, float]] = []  # light, position, heading of its traffic
        self._signals()
        for verge in verges:
            self._street_side(verge)
        self.fixtures = np.array(self._fixtures, FIXTURE)

    def _clear_of_traffic(self, position: Array, margin: float) -> bool:
        distance, nearest = self._town.nearest_driving_points(position[:2])
        return bool(distance > self._town.network.points["width"][nearest] / 2 + margin)

    def _post(self, mesh: Array, position: Array, yaw: float) -> None:
        self.meshes.append(placed(mesh, position, yaw))
        self._fixtures.append(("post", position, 0.0, (0.3, 0.3, 2.0)))

    def _street_side(self, verge: Verge) -> None:
        rng = self._rng
        for distance in np.arange(rng.uniform(2, 20), verge.length, LAMP_SPACING):
            position, inward = verge.beside(distance, -0.2)
            if self._clear_of_traffic(position, 1.5):
                self._post(_STREET_LAMP, position, inward)
                self.lamps.append(position[:2] + 5 * np.array([math.cos(inward), math.sin(inward)]))
        planted = rng.uniform(0, 0.8)
        for distance in np.arange(rng.uniform(2, 15), verge.length, TREE_SPACING):
            position, _ = verge.beside(distance + rng.uniform(-2, 2), -0.3)
            if rng.random() < planted and self._clear_of_traffic(position, 3.5):
                size = np.array([4.2, 4.2, 7.0]) * rng.uniform(0.9, 1.3)
                self._fixtures.append(("tree", position, rng.uniform(0, math.tau), tuple(size)))

    def _signals(self) -> None:
        lanes, points = self._town.network[:2]
        served, posts = set[tuple[int, int]](), Neighbourhoods[Array](2.0)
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
            if foot is None or (int(lane["predecessor"]), int(lane["light"])) in served:
                continue
            shared = next((post for post in posts.near(*foot[:2]) if np.linalg.norm(post - foot) < 2), None)
            foot = foot if shared is None else shared
            served.add((int(lane["predecessor"]), int(lane["light"])))
            posts.add(foot[0], foot[1], foot)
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


_STREET_LAMP, _MAST = models.street_lamp(), models.pole(HEAD_HEIGHT + 1)
_STOP, _GIVE_WAY = models.sign((0.85, 0.08, 0.08), 8), models.sign((0.95, 0.8, 0.1), 4)
_ARM = block((0, -0.07, HEAD_HEIGHT + 0.8), (1, 0.07, HEAD_HEIGHT + 0.94), models.POLE)
