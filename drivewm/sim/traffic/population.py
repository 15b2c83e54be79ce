"""The state of a town's traffic, and filling the town with it."""

from dataclasses import dataclass

import numpy as np

from drivewm.core.driving import TICK
from drivewm.core.geometry import Array
from drivewm.core.scenario import Traffic
from drivewm.sim.maps.network import DRIVING, NONE, PARKING, PAVEMENT, Network
from drivewm.sim.maps.town import Town
from drivewm.sim.traffic.actors import (
    ABSENT,
    CAR,
    CYCLIST,
    FIXED,
    PEDESTRIAN,
    RESPAWNING,
    TRUCK,
    WALKER,
    new_actors,
)
from drivewm.sim.traffic.lights import CYCLING, update_lights
from drivewm.sim.traffic.right_of_way import USAGE
from drivewm.sim.traffic.step import step_traffic, try_spawn
from drivewm.sim.traffic.walkers import KERB_HEIGHT

MAX_OF_A_KIND = 1000  # on very large maps, density gives way to this
CLEAR_OF_EGO = 20.0
BAY_LENGTH = 7.0


@dataclass
class Population:
    actors: Array  # the ego, spare places for hazards, traffic, and last the parked cars
    active: int  # how many come before the parked cars, which traffic need not look at
    head_starts: Array  # of each group of lights
    held_lights: Array
    colours: Array
    usage: Array
    ticks: int = 0
    stuck: int = 0

    def step(self, network: Network) -> None:
        self.ticks += 1
        update_lights(network.lights, self.head_starts, self.held_lights, self.ticks * TICK, self.colours)
        lanes, points, conflicts, _, crosswalks = network
        self.stuck += step_traffic(
            self.actors[: self.active], lanes, points, conflicts, crosswalks, self.colours, self.usage
        )


def populate(town: Town, traffic: Traffic, first: Array, rng: np.random.Generator) -> Population:
    """`first` are actors to put at the front of the array: the ego, and spare places."""
    network = town.network

    def count(kind: int, for_each_km: float) -> int:
        return min(
            round(network.lanes["length"][network.lanes["kind"] == kind].sum() * for_each_km / 1000), MAX_OF_A_KIND
        )

    kinds = rng.choice([CAR, TRUCK, CYCLIST], count(DRIVING, traffic.vehicles), p=[0.82, 0.11, 0.07])
    moving = [first, new_actors(kinds, RESPAWNING, rng), _walkers(town, count(PAVEMENT, traffic.pedestrians), rng)]
    actors = np.concatenate([*moving, _parked(town, count(PARKING, traffic.parked), rng)], dtype=first.dtype)
    actors["identity"] = np.arange(len(actors))
    active = sum(map(len, moving))
    for number in np.flatnonzero(actors["role"] == RESPAWNING).tolist():
        if not any(
            try_spawn(actors[:active], number, network.lanes, network.points, CLEAR_OF_EGO) for _ in range(200)
        ):
            actors["role"][number] = ABSENT  # the town is full

    lights = len(network.lights)
    population = Population(
        actors=actors,
        active=active,
        head_starts=rng.uniform(0, 600, lights),
        held_lights=np.full(lights, CYCLING),
        colours=np.zeros(lights, dtype=np.int64),
        usage=np.zeros(len(network.lanes), USAGE),
    )
    update_lights(network.lights, population.head_starts, population.held_lights, 0.0, population.colours)
    return population


def _stand_on(actors: Array, points: Array) -> Array:
    for name in ("x", "y", "z", "yaw", "cos", "sin", "s"):
        actors[name] = points[name]
    actors["plan"][:, 0] = points["lane"]
    return actors


def _walkers(town: Town, count: int, rng: np.random.Generator) -> Array:
    points = town.network.points[rng.choice(town.point_numbers(PAVEMENT), count)]
    walkers = _stand_on(new_actors([PEDESTRIAN] * count, WALKER, rng), points)
    walkers["z"] += KERB_HEIGHT
    walkers["direction"] = rng.choice([-1, 1], count)
    walkers["offset"] = rng.uniform(-0.15, 0.15, count) * points["width"].clip(max=4)
    return walkers


def _parked(town: Town, count: int, rng: np.random.Generator) -> Array:
    points = town.network.points[town.point_numbers(PARKING)]
    lanes = town.network.lanes[points["lane"]]
    new_bay = np.diff(points["s"] // BAY_LENGTH, prepend=0) > 0
    fits = (lanes["length"] - points["s"] > BAY_LENGTH) & (points["width"] > 2.1) & (lanes["junction"] == NONE)
    bays = rng.permutation(points[new_bay & fits])[:count]
    return _stand_on(new_actors([CAR] * len(bays), FIXED, rng), bays)
