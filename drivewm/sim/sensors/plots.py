"""What lies behind a street's pavement, plot by plot: shops, gardens, car parks, greens, squares and works."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from drivewm.sim.sensors.catalogue import BUS, LORRY
from drivewm.sim.sensors.vehicles import BODIES
from drivewm.sim.traffic.actors import BARRIER, CYCLIST, PEDESTRIAN, SIZES

VEHICLES = {**{name: body.size for name, body in BODIES.items()}, "lorry": LORRY, "bus": BUS}
VEHICLE_SHARES = np.array([17, 20, 11, 5, 8, 16, 7, 7, 5, 3, 1]) / 100
# The least and the greatest length, width and height.
PROPS = {
    "bush": ((0.6, 0.6, 0.5), (4.5, 2.6, 2.4)),
    "shrubbery": ((2.0, 1.0, 0.35), (11.0, 5.0, 1.9)),
    "mound": ((2.5, 2.0, 0.4), (9.0, 6.0, 1.8)),
    "tree": ((1.5, 1.5, 2.8), (7.0, 7.0, 9.0)),
    "conifer": ((0.6, 0.6, 1.3), (3.5, 3.5, 8.0)),
    "signpost": ((0.1, 0.15, 1.2), (0.35, 0.8, 3.2)),
    "box": ((0.4, 0.3, 0.6), (1.6, 1.1, 1.7)),
    "drum": ((0.12, 0.12, 0.6), (0.7, 0.7, 1.3)),
    "cone": ((0.3, 0.3, 0.5), (0.45, 0.45, 1.0)),
    "bench": ((1.4, 0.5, 0.8), (2.2, 0.7, 1.0)),
    "bicycle": ((1.6, 0.5, 1.0), (2.1, 0.7, 1.3)),
    "shelter": ((2.5, 1.3, 2.2), (6.0, 3.0, 2.9)),
    # Their length is that of a piece of a boundary.
    "hedge": ((4.0, 0.5, 0.6), (4.0, 2.0, 2.6)),
    "wall": ((4.0, 0.15, 0.4), (4.0, 0.5, 2.3)),
    "fence": ((4.0, 0.08, 0.9), (4.0, 0.1, 2.2)),
    "guard_rail": ((4.0, 0.12, 0.7), (4.0, 0.15, 1.1)),
}
PLANTS = ("bush", "bush", "shrubbery", "shrubbery", "tree", "conifer")
STREET_CLUTTER = ("signpost", "signpost", "box", "drum", "drum", "bench", "bicycle", "bush", "shrubbery")
BOUNDARIES = ("hedge", "hedge", "wall", "wall", "fence", "fence")


class Thing(NamedTuple):
    """Something on a plot. Its place is in metres along the street, and back from the pavement."""

    model: str  # a name in the catalogue, or "building"
    along: float
    back: float
    yaw: float  # from the direction of the street
    size: tuple[float, ...]


class Plot:
    """A rectangle of land. Nothing is put where something else stands."""

    def __init__(self, frontage: float, depth: float, rng: np.random.Generator) -> None:
        self.frontage, self.depth, self.rng = frontage, depth, rng
        self.things: list[Thing] = []
        self.paved, self.rise = True, rng.normal(0, 0.015)  # the ground's slope, away from the street
        self._taken: list[tuple[float, float, float, float]] = []

    def put(self, model: str, along: float, back: float, yaw: float, size: tuple[float, ...]) -> None:
        length, width = (0.4, 0.4) if model == "tree" else size[:2]  # a crown may hang over other things
        cos, sin = abs(math.cos(yaw)), abs(math.sin(yaw))
        wide, deep = (length * cos + width * sin) / 2, (length * sin + width * cos) / 2
        inside = wide - 0.1 <= along <= self.frontage - wide + 0.1 and deep <= back <= self.depth - deep + 0.1
        # Cars that are parked at an angle overlap by these boxes, and are spaced by whoever puts them.
        wide *= 1 - cos * sin
        if inside and all(
            abs(along - a) > wide + w - 0.05 or abs(back - b) > deep + d for a, b, w, d in self._taken
        ):
            self._taken.append((along, back, wide, deep))
            self.things.append(Thing(model, along, back, yaw, size))

    def pick(self, names: tuple[str, ...]) -> str:
        return names[self.rng.integers(len(names))]

    def _size(self, model: str) -> tuple[float, ...]:
        """Small ones are commoner, and a thing that is large one way tends to be so in the others."""
        (low, high), shares = PROPS[model], (self.rng.random() + self.rng.random(3)) / 2
        return tuple(a * (b / a) ** share for a, b, share in zip(low, high, shares.tolist()))

    def scatter(self, names: tuple[str, ...], each_10_m: float, deepest: float) -> None:
        for _ in range(self.rng.poisson(each_10_m * self.frontage / 10)):
            model, (along, back, turn) = self.pick(names), self.rng.random(3).tolist()
            size = self._size(model)
            yaw = math.pi / 2 * (turn < 0.3) + 3 * (turn > 0.8) * turn
            self.put(model, along * self.frontage, 0.3 + back * min(deepest, self.depth), yaw, size)

    def line(self, model: str, back: float, spacing: float, size: tuple[float, ...], yaw: float = 0.0) -> None:
        """A row along the street, with a gap here and there."""
        gaps = self.rng.uniform(0, 0.3)
        for along in np.arange(spacing / 2, self.frontage, spacing).tolist():
            if self.rng.random() > gaps:
                self.put(model, along, back, yaw, size)

    def boundary(self, model: str) -> None:
        _, width, height = self._size(model)
        length = self.frontage / max(round(self.frontage / self.rng.uniform(3, 7)), 1)
        self.line(model, width / 2 + self.rng.uniform(0, 0.5), length, (length, width, height))

    def side_boundary(self, model: str) -> None:
        (_, width, height), length = self._size(model), self.rng.uniform(0.3, 0.7) * self.depth
        self.put(model, width / 2, length / 2 + 0.1, math.pi / 2, (length, width, height))

    def building(self, setback: float, height: float, share: float = 1.0) -> None:
        """It takes a share of the frontage, at one end, and the whole depth behind `setback`."""
        length, depth = share * self.frontage, self.depth - setback
        along = length / 2 if self.rng.random() < 0.5 else self.frontage - length / 2
        if depth > 3:
            self.put("building", along, setback + depth / 2, 0.0, (length, depth, height))

    def vehicle(self, along: float, front: float, yaw: float) -> None:
        """`front` is how far its nearest part is from the pavement."""
        model = list(VEHICLES)[self.rng.choice(len(VEHICLES), p=VEHICLE_SHARES)]
        size = tuple(VEHICLES[model] * self.rng.uniform((0.9, 0.94, 0.93), (1.08, 1.05, 1.07)))
        back = front + (size[0] * abs(math.sin(yaw)) + size[1] * abs(math.cos(yaw))) / 2
        self.put(model, along, back, yaw + self.rng.normal(0, 0.04) + math.pi * self.rng.integers(2), size)

    def parked_row(self, front: float, yaw: float) -> None:
        rng, along, fullness = self.rng, 1.5, self.rng.uniform(0.4, 1.0)
        spacing = min(rng.uniform(2.4, 3.0) / max(abs(math.sin(yaw)), 0.1), rng.uniform(5.3, 6.6))
        while along < self.frontage:
            if rng.random() < fullness:
                self.vehicle(along, front + rng.uniform(0.1, 0.7), yaw)
            along += spacing

    def people(self, each_10_m: float, deepest: float) -> None:
        """They stand alone, or in twos and threes."""
        rng = self.rng
        for _ in range(rng.poisson(each_10_m * self.frontage / 10)):
            middle = rng.uniform(0, (self.frontage, min(deepest, self.depth)))
            for _ in range(rng.choice([1, 1, 1, 2, 3])):
                model, size = "pedestrian", SIZES[PEDESTRIAN] * rng.uniform((0.8, 0.9, 0.85), (1.6, 1.2, 1.08))
                if rng.random() < 0.12:
                    model, size = "cyclist", SIZES[CYCLIST] * rng.uniform(0.9, 1.1, 3)
                along, back = rng.normal(middle, 0.6).tolist()
                self.put(model, along, back, rng.uniform(0, math.tau), tuple(size))


def shops(plot: Plot) -> None:
    setback = plot.rng.uniform(0.3, 5)
    plot.building(setback, 3.0 * plot.rng.integers(2, 7) + 0.6, plot.rng.uniform(0.85, 1))
    plot.people(0.4, setback)
    plot.scatter(STREET_CLUTTER, 1.5, setback)


def house(plot: Plot) -> None:
    rng, setback = plot.rng, plot.rng.uniform(3, 9)
    plot.paved, plot.rise = False, rng.normal(0.01, 0.04)
    plot.building(setback, 3.0 * rng.integers(1, 4) + 0.6, rng.uniform(0.5, 0.85))
    for _ in range(rng.integers(4)):
        plot.vehicle(rng.uniform(0, plot.frontage), rng.uniform(0.1, 3), math.pi / 2)
    plot.side_boundary(plot.pick(BOUNDARIES))
    if rng.random() < 0.8:
        plot.boundary(plot.pick(BOUNDARIES))
    plot.scatter(PLANTS, 3, setback + 2)
    plot.scatter(STREET_CLUTTER, 0.6, 2)
    plot.people(0.1, setback)


def car_park(plot: Plot) -> None:
    rng, yaw = plot.rng, float(plot.rng.choice([0, 0, math.pi / 2, math.pi / 2, math.pi / 2, 1.0, -1.0]))
    front = float(rng.choice([0.0, 0.0, 2.2]))
    if front:
        plot.boundary(plot.pick((*BOUNDARIES, "guard_rail")))
    plot.parked_row(front, yaw)
    behind = front + (5.8 if yaw else 2.8)
    if rng.random() < 0.5:
        plot.parked_row(behind + rng.choice([0, 5.5]), float(rng.choice([yaw, math.pi / 2])))
    else:
        plot.line("hedge", behind + 0.8, 5.0, (5.0, 1.2, rng.uniform(0.8, 2.5)))
        plot.building(behind + rng.uniform(1.6, 5), 3.0 * rng.integers(1, 5) + 0.6, rng.uniform(0.6, 1))
    plot.scatter((*PLANTS, "signpost", "box"), 1.5, plot.depth)
    plot.people(0.2, plot.depth)


def green(plot: Plot) -> None:
    """A park, a wood, or the side of a cutting or an embankment."""
    plot.paved, plot.rise = False, plot.rng.choice([0.03, 0.2]) * plot.rng.normal()
    if plot.rng.random() < 0.5:
        plot.boundary(plot.pick(("guard_rail", "guard_rail", "hedge", "fence")))
    plot.scatter(("mound",), 0.5, plot.depth)
    plot.scatter(PLANTS, plot.rng.uniform(1, 7), plot.depth)
    plot.scatter(("shrubbery",), plot.rng.uniform(0, 2), 5)


def square(plot: Plot) -> None:
    rng = plot.rng
    if rng.random() < 0.5:
        plot.line("drum", 0.3, rng.uniform(1.5, 4), (rng.uniform(0.1, 0.3),) * 2 + (rng.uniform(0.7, 1.2),))
    plot.building(rng.uniform(7, 14), 3.0 * rng.integers(2, 7) + 0.6)
    plot.people(rng.uniform(0.5, 2.5), 10)
    plot.scatter((*STREET_CLUTTER, "shelter", "tree", "tree"), 3.5, 10)


def works(plot: Plot) -> None:
    rng = plot.rng
    size = tuple(SIZES[BARRIER] * rng.uniform(0.75, 1.05, 3))
    plot.line("barrier", 0.5, size[1] * rng.uniform(1.02, 1.5), size, math.pi / 2)
    for _ in range(rng.integers(3)):  # containers, skips and huts, which are the size of vehicles
        size = tuple(rng.uniform((2.0, 1.4, 1.0), (6.5, 2.5, 2.7)))
        along, back = rng.uniform(2, (plot.frontage, max(plot.depth, 3)))
        plot.put("box", along, back, math.pi / 2 * rng.integers(2), size)
    plot.vehicle(rng.uniform(0, plot.frontage), rng.uniform(1.5, 6), rng.uniform(0, math.pi))
    plot.scatter(("cone", "cone", "mound", "box", "signpost"), 3, 10)
    plot.people(0.4, 8)


# Each use of a plot, and how common it is over all towns.
USES: dict[Callable[[Plot], None], float] = {
    shops: 5,
    house: 5,
    car_park: 3.5,
    green: 2.5,
    square: 1.5,
    works: 0.5,
}
