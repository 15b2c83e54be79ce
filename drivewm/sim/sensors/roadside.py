"""Dividing the land beside a town's streets into plots, and moving what stands on them into the world."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from drivewm.core.geometry import Array, leftward
from drivewm.sim.maps.town import Town
from drivewm.sim.sensors.meshes import FACADE, Look, Tag, block, placed, ribbon
from drivewm.sim.sensors.neighbourhood import Neighbourhoods
from drivewm.sim.sensors.plots import USES, Plot, Thing
from drivewm.sim.sensors.surfaces import GRASS, PAVING, RAISED
from drivewm.sim.traffic.actors import Rectangle, separation
from drivewm.sim.traffic.walkers import KERB_HEIGHT

WALLS = np.array(
    [
        *[(0.66, 0.38, 0.3), (0.8, 0.73, 0.6), (0.62, 0.63, 0.66), (0.85, 0.82, 0.76)],
        *[(0.5, 0.36, 0.3), (0.52, 0.6, 0.68), (0.78, 0.62, 0.42)],
    ]
)
DEPTHS = (20.0, 12.0, 6.5, 2.5)  # of a plot: it takes the first that fits
SHOULDER = 2.0  # metres that are left free beside a street with no pavement
FOUNDATIONS = 9.0  # whole storeys under the ground, so that a building reaches it on any slope
PLOT_REACH = 40.0  # further than the middles of two plots that touch can be apart
FIXTURE = np.dtype([("model", "U16"), ("position", "f8", 3), ("yaw", "f8"), ("size", "f8", 3)])
_CUBE = block((-0.5, -0.5, 0), (0.5, 0.5, 1), Look((1, 1, 1), FACADE, Tag.BUILDING))


class Verge(NamedTuple):
    """The outer edge of one side of a street, at every half metre."""

    edge: Array  # (N, 3)
    outward: Array  # (N, 3) level unit vectors
    raised: bool  # it is a pavement's

    @property
    def length(self) -> float:
        return len(self.edge) / 2

    def beside(self, along: float, back: float) -> tuple[Array, float]:
        """The place that is `back` metres outside the edge, and the heading from there towards the street."""
        index = min(max(round(along * 2), 0), len(self.edge) - 1)
        outward = self.outward[index]
        return self.edge[index] + back * outward, math.atan2(-outward[1], -outward[0])


def verges_of(town: Town) -> list[Verge]:
    outermost = {}
    for key, strip in sorted(town.strips.items(), key=lambda item: abs(item[0].lane)):
        if strip.junction is None and strip.length > 8 and strip.width.max() > 0.1:
            outermost[key.road, key.section, key.lane > 0] = strip
    verges = []
    for strip in outermost.values():
        side = 1 if (strip.key.lane > 0) == strip.forward else -1
        outward = np.pad(side * leftward(strip.yaw), ((0, 0), (0, 1)))
        verges.append(Verge(strip.centre + outward * strip.width[:, None] / 2, outward, strip.type in RAISED))
    return verges


class Roadside:
    """A town's plots. Each town has its own mix of uses, and neighbours tend to share one."""

    def __init__(self, town: Town, verges: list[Verge], rng: np.random.Generator) -> None:
        self.meshes: list[Array] = []  # the ground, and the buildings
        self.fixtures: list[tuple[str, Array, float, tuple[float, ...]]] = []  # the fields of FIXTURE
        self._rng, self._shares = rng, rng.dirichlet(np.array(list(USES.values())) / 2)
        strips = list(town.strips.values())
        self._lanes = KDTree(np.concatenate([strip.centre[::2, :2] for strip in strips]))
        # Traffic is given more room than a pavement is.
        self._reach = np.concatenate([strip.width[::2] / 2 + 1.2 * strip.driving - 0.4 for strip in strips])
        self._claimed = Neighbourhoods[Rectangle](PLOT_REACH)
        for verge in verges:
            self._divide(verge)

    def _divide(self, verge: Verge) -> None:
        rng, start, use = self._rng, 0.0, None
        while (room := verge.length - start) > 5:
            frontage = min(rng.uniform(10, 28), room)
            sizes = [(width, depth) for depth in DEPTHS for width in (frontage, min(frontage, 9))]
            frontage, depth = next((size for size in sizes if self._claim(verge, start, *size)), (5, 0))
            if depth:
                use = use if use and rng.random() < 0.3 else list(USES)[rng.choice(len(USES), p=self._shares)]
                use(plot := Plot(frontage, depth, rng))
                self._build(plot, verge, start)
            start += frontage

    def _claim(self, verge: Verge, start: float, frontage: float, depth: float) -> bool:
        """Take the land for a plot, unless a lane or another plot is on it."""
        (x, y, _), yaw = verge.beside(start + frontage / 2, SHOULDER * (not verge.raised) + depth / 2)
        cos, sin = math.cos(yaw), math.sin(yaw)
        near = self._lanes.query_ball_point((x, y), math.hypot(depth, frontage) / 2 + 4)
        outside = abs((self._lanes.data[near] - (x, y)) @ [[cos, -sin], [sin, cos]]) - (depth / 2, frontage / 2)
        if (outside.max(1) < self._reach[near]).any():
            return False
        land = (x, y, cos, sin, depth / 2, frontage / 2)
        if any(separation(land, other) < -1 for other in self._claimed.near(x, y)):
            return False
        self._claimed.add(x, y, land)
        return True

    def _build(self, plot: Plot, verge: Verge, start: float) -> None:
        def ground(along: float, back: float) -> tuple[Array, float]:
            position, inward = verge.beside(start + along, SHOULDER * (not verge.raised) + back)
            position[2] += KERB_HEIGHT * verge.raised + plot.rise * back
            return position, inward

        alongs = np.linspace(0, plot.frontage, 3).tolist()
        front, rear = (np.array([ground(along, back)[0] for along in alongs]) for back in (0, plot.depth))
        rim = np.concatenate([front, rear[::-1], front[:1]])
        self.meshes += [ribbon(front, rear, PAVING if plot.paved else GRASS), ribbon(rim, rim - (0, 0, 5), GRASS)]
        for thing in plot.things:
            position, inward = ground(thing.along, thing.back)
            self.fixtures.append((thing.model, position, yaw := inward + math.pi / 2 + thing.yaw, thing.size))
            if thing.model == "building":
                self.meshes.append(self._building(thing, position, yaw))

    def _building(self, thing: Thing, position: Array, yaw: float) -> Array:
        length, depth, height = thing.size
        mesh = placed(_CUBE, position - (0, 0, FOUNDATIONS), yaw, (length, depth, FOUNDATIONS + height))
        mesh["colour"] = WALLS[self._rng.integers(len(WALLS))] * self._rng.uniform(0.9, 1.08)
        return mesh
