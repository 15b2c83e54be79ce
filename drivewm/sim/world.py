"""Everything that changes in an episode, without the sensors."""

import math

import numpy as np

from drivewm.core.driving import EGO_CENTRE, EGO_HEIGHT, EGO_LENGTH, EGO_WIDTH, TICK, Contact, Control, Truth
from drivewm.core.geometry import Array, pose
from drivewm.core.route import SPACING
from drivewm.core.scenario import Scenario
from drivewm.sim.contacts import find_contacts
from drivewm.sim.maps.network import NONE
from drivewm.sim.maps.routing import LaneRoute
from drivewm.sim.maps.town import Town
from drivewm.sim.sensors.scenery import Scenery
from drivewm.sim.traffic.actors import (
    ABSENT,
    BARRIER,
    CAR,
    DRIVER,
    EGO,
    FIXED,
    GLIDER,
    PEDESTRIAN,
    PLAN_LANES,
    RESPAWNING,
    new_actors,
)
from drivewm.sim.traffic.futures import STEP_S, foresee
from drivewm.sim.traffic.population import populate
from drivewm.sim.vehicle import Vehicle

HAZARD_PLACES = 24
TRUTH_RANGE = 110.0
TOWED_AFTER_S = 5.0
FIXTURE_CONTACTS = {"car": "vehicle", "truck": "vehicle", "cyclist": "vehicle", "pedestrian": "pedestrian"}


class World:
    def __init__(self, town: Town, way: LaneRoute, scenery: Scenery, scenario: Scenario) -> None:
        self.town, self.way, self.scenery = town, way, scenery
        self.rng = np.random.default_rng([scenario.seed, 0])
        (x, y, self.z), yaw = way.route.points[0].tolist(), float(way.route.yaw[0])
        self.ego = Vehicle(x - EGO_CENTRE * math.cos(yaw), y - EGO_CENTRE * math.sin(yaw), yaw)
        self.progress, self.offset, self.pitch = 0.0, 0.0, 0.0  # of the ego's middle, against the route
        self.wrecks: dict[int, float] = {}  # when each actor that the ego has hit is taken away

        first = new_actors([CAR] * (1 + HAZARD_PLACES), ABSENT, self.rng)
        first[["role", "half_length", "half_width", "height"]][0] = EGO, EGO_LENGTH / 2, EGO_WIDTH / 2, EGO_HEIGHT
        self._ego_place = 0
        self._update_ego_record(first[0])
        self.population = populate(town, scenario.traffic, first, self.rng)

    @property
    def actors(self) -> Array:
        return self.population.actors

    @property
    def time(self) -> float:
        return self.population.ticks * TICK

    @property
    def world_from_ego(self) -> Array:
        return pose(self.ego.x, self.ego.y, self.z + self.pitch * EGO_CENTRE, 0, self.pitch, self.ego.yaw)

    def step(self, control: Control) -> tuple[Contact, ...]:
        self.population.step(self.town.network)
        moved = self.ego.driven(control)
        touched, top_speed = find_contacts(
            self.actors, self.scenery.solids, self.ego.outline, moved.outline, self.z
        )
        held = self.ego._replace(speed=top_speed, wheel_angle=moved.wheel_angle)
        return self.settle(moved if moved.speed <= top_speed else held, touched.tolist())

    def settle(
        self, ego: Vehicle, touched: list[int], ground: tuple[float, float] | None = None
    ) -> tuple[Contact, ...]:
        """Take the ego's move, with the numbers of what it hit. `ground` is its height and pitch, if known."""
        self.ego = ego
        self.progress, self.offset = self.way.route.locate(*ego.centre, self.progress)
        if ground:
            self.z, self.pitch = ground
        else:
            self._follow_ground()
        self._update_ego_record(self.actors[0])
        for number in [number for number, time in self.wrecks.items() if time <= self.time]:
            del self.wrecks[number]
            self.remove(number)
        return tuple(self._hit(number) for number in touched)

    def _hit(self, number: int) -> Contact:
        if number >= len(self.actors):
            label = self.scenery.solid_labels[number - len(self.actors)]
            return Contact(FIXTURE_CONTACTS.get(label, "static"), -number)
        actor = self.actors[number]
        if actor["role"] in (DRIVER, GLIDER):
            actor["braking"] = 8.0
            actor["speed"] *= actor["role"] == DRIVER
            self.wrecks.setdefault(number, self.time + TOWED_AFTER_S)
        return Contact(
            {PEDESTRIAN: "pedestrian", BARRIER: "static"}.get(actor["kind"], "vehicle"), int(actor["identity"])
        )

    def remove(self, number: int) -> None:
        """Take an actor away. Ordinary traffic comes back somewhere out of sight."""
        actor = self.actors[number]
        actor["role"] = RESPAWNING if actor["role"] == DRIVER and not actor["scripted"] else ABSENT
        actor["braking"] = 0.0

    def _follow_ground(self) -> None:
        heights = self.way.route.points[:, 2]
        if abs(self.offset) < 6:
            index = min(max(int(self.progress / SPACING), 1), len(heights) - 2)
            slope = (heights[index + 1] - heights[index - 1]) / (2 * SPACING)
            self.z = float(heights[index] + slope * (self.progress - index * SPACING))
            self.pitch = float(-slope * math.cos(self.ego.yaw - self.way.route.yaw[index]))
        else:
            point = self.town.network.points[self.town.nearest_driving_points(np.array(self.ego.centre))[1]]
            self.z, self.pitch = self.z + min(max(float(point["z"]) - self.z, -0.05), 0.05), 0.0

    def _update_ego_record(self, record: np.void) -> None:
        """Traffic treats the ego as one more driver, whose plan is the route."""
        record["x"], record["y"], record["cos"], record["sin"], _, _ = self.ego.outline
        record["z"], record["yaw"], record["speed"] = self.z, self.ego.yaw, self.ego.speed
        place = self.put_on_route(record, self.progress)
        record["cleared"] = min(max(record["cleared"] - (place - self._ego_place), 0), record["planned"])
        self._ego_place = place

    def put_on_route(self, record: np.void, distance: float) -> int:
        """Give an actor the route's lanes from `distance` on as its plan. Returns the first one's place."""
        way = self.way
        place = max(int(way.lane_starts.searchsorted(distance, side="right")) - 1, 0)
        plan = way.lanes[place : place + PLAN_LANES]
        record["plan"][: len(plan)], record["planned"] = plan, len(plan)
        record["s"] = distance - way.lane_starts[place]
        return place

    def within(self, radius: float) -> Array:
        """The numbers of the other actors near the ego."""
        actors = self.actors
        near = (actors["x"] - self.ego.x) ** 2 + (actors["y"] - self.ego.y) ** 2 < radius**2
        return np.flatnonzero(near & (actors["role"] > EGO))

    def traffic_speed(self) -> float | None:
        others = self.within(TRUTH_RANGE)
        speeds = self.actors["speed"][others[self.actors["role"][others] == DRIVER]]
        return float(speeds.mean()) if len(speeds) else None

    def truth(self) -> Truth:
        others = self.actors.take(self.within(TRUTH_RANGE))
        others = others.compress(
            abs(others["z"] - self.z) < 2.5 + 0.1 * np.hypot(others["x"] - self.ego.x, others["y"] - self.ego.y)
        )
        lanes, points = self.town.network[:2]
        ahead = self.way.points[min(max(int(self.progress / SPACING) + 20, 0), len(self.way.points) - 1)]
        lane = lanes[ahead["lane"]]
        side = -1 if lane["left"] == NONE and lane["right"] != NONE else 1
        return Truth(
            half_sizes=np.stack([others["half_length"], others["half_width"]], axis=1),
            fixed=others["role"] == FIXED,
            futures=foresee(others, lanes, points),
            step_s=STEP_S,
            stop_line=float(self.actors[0]["stop_line"]),
            passing_offset=side * float(ahead["width"]),
        )
