"""What every hazard's script can do to the world."""

import math
from abc import ABC, abstractmethod

import numpy as np

from drivewm.core.driving import EGO_LENGTH
from drivewm.core.route import SPACING
from drivewm.sim.maps.network import NONE
from drivewm.sim.maps.routing import LaneRoute
from drivewm.sim.maps.town import Town
from drivewm.sim.traffic.actors import ABSENT, DRIVER, FIXED, face, new_actors
from drivewm.sim.traffic.plans import extend_plan, place_on_lane
from drivewm.sim.world import HAZARD_PLACES, World

STAGING_DISTANCE = 95.0  # beyond the reach of the sensors
STRIKING_DISTANCE = 90.0  # past the hazard, where its actors are cleared away


def point_at(way: LaneRoute, distance: float) -> np.void:
    return way.points[min(max(round(distance / SPACING), 0), len(way.points) - 1)]


def open_road(town: Town, way: LaneRoute, start: float, end: float) -> bool:
    """Whether the route stays in its lane, and out of junctions, between two distances."""
    if start < 0 or end > way.route.length:
        return False
    points = way.points[int(start / SPACING) : int(end / SPACING) + 1]
    steps = np.hypot(np.diff(points["x"]), np.diff(points["y"]))
    return bool((town.network.lanes["junction"][points["lane"]] == NONE).all() and (steps < 2 * SPACING).all())


class Script(ABC):
    """Plays one hazard at `at` metres along the route. It acts on the state of the world, never on a clock."""

    def __init__(self, at: float) -> None:
        self.at = at
        self.staged = self.struck = False
        self.started: float | None = None  # the time when the danger began
        self.cast: dict[int, int] = {}  # identity of each of its actors, by number

    def update(self, world: World) -> None:
        if self.struck or world.progress < self.at - STAGING_DISTANCE:
            return
        if not self.staged:
            self.staged = True
            self.set_up(world)
        if world.progress > self.at + STRIKING_DISTANCE:
            self.struck = True
            for number in self.cast:
                if self.actor(world, number) is not None and number not in world.within(STRIKING_DISTANCE / 2):
                    world.remove(number)
        else:
            self.play(world)

    @abstractmethod
    def set_up(self, world: World) -> None: ...

    @abstractmethod
    def play(self, world: World) -> None: ...

    def start(self, world: World) -> None:
        self.started = world.time if self.started is None else self.started

    def actor(self, world: World, number: int) -> np.void | None:
        """One of the cast, unless it has been taken away."""
        actor = world.actors[number]
        return actor if actor["role"] != ABSENT and actor["identity"] == self.cast[number] else None

    def spawn(self, world: World, kind: int, role: int) -> int:
        """Takes a free place, or else that of the hazard actor furthest from the ego."""
        spare = world.actors[1 : 1 + HAZARD_PLACES]
        distance = np.hypot(spare["x"] - world.ego.x, spare["y"] - world.ego.y)
        number = 1 + int(np.where(spare["role"] == ABSENT, np.inf, distance).argmax())
        identity = world.actors["identity"][number] + (1 << 16)
        world.actors[number] = new_actors([kind], role, world.rng)[0]
        world.actors[["identity", "scripted", "eagerness"]][number] = identity, True, 2.0
        world.wrecks.pop(number, None)
        self.cast[number] = identity
        return number

    def spawn_on_route(
        self, world: World, kind: int, role: int, distance: float, offset: float, turn: float = 0
    ) -> int:
        number = self.spawn(world, kind, role)
        actor, (lanes, points) = world.actors[number], world.town.network[:2]
        world.put_on_route(actor, distance)
        actor["offset"] = actor["offset_goal"] = offset
        extend_plan(actor, lanes)
        place_on_lane(actor, lanes, points)
        face(actor, actor["yaw"] + turn)
        return number


def clear_stage(world: World, start: float, end: float, kerb_start: float) -> None:
    """Remove ordinary traffic from the route between two distances, and parked cars from `kerb_start` on."""
    actors = world.actors
    for role, first, reach in ((DRIVER, start, 2.0), (FIXED, kerb_start, 9.0)):
        stretch = world.way.route.points[max(int(first / SPACING), 0) : int(end / SPACING) + 1 : 2]
        numbers = np.flatnonzero((actors["role"] == role) & ~actors["scripted"])
        distances = np.hypot(
            actors["x"][numbers, None] - stretch[:, 0], actors["y"][numbers, None] - stretch[:, 1]
        )
        for number in numbers[distances.min(axis=1, initial=math.inf) < reach]:
            world.remove(number)


def time_to(world: World, distance: float) -> float:
    """Until the ego's bumper is at a distance along the route, if it keeps its speed or at least a crawl."""
    return (distance - world.progress - EGO_LENGTH / 2) / max(world.ego.speed, 3.0)
