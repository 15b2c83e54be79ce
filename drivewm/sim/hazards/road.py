"""Hazards between junctions."""

import math
from typing import ClassVar

import numpy as np

from drivewm.core.driving import EGO_LENGTH
from drivewm.core.hazards import CrossingCyclist, CutIn, HiddenPedestrian, LeadBrake, Obstacle
from drivewm.sim.hazards.stage import Script, clear_stage, point_at, time_to
from drivewm.sim.maps.network import NONE
from drivewm.sim.traffic.actors import CAR, CYCLIST, DRIVER, FIXED, GLIDER, LABELS, PEDESTRIAN, TRUCK
from drivewm.sim.traffic.plans import divert
from drivewm.sim.world import World

RELEASED_SPEED, CAREFUL_GAP = 11.0, 10.0


class RoadScript(Script):
    NEEDS: ClassVar[tuple[float, float]]  # metres of open road before and after `at`

    def update(self, world: World) -> None:
        super().update(world)
        if self.staged and world.progress < self.at - self.NEEDS[0]:
            divert(world.actors, world.town.network.lanes, np.array([point_at(world.way, self.at)["lane"]]))

    def clear(self, world: World) -> None:
        clear_stage(world, world.progress, self.at + 25, self.at - self.NEEDS[0] - 10)

    def kerb_offset(self, world: World) -> float:
        """From the route's lane to the right edge of the carriageway."""
        lanes, point = world.town.network.lanes, point_at(world.way, self.at)
        lane, count = point["lane"], 0.5
        while lanes["right"][lane] != NONE:
            lane, count = lanes["right"][lane], count + 1
        return float(-count * point["width"])


def _gap_ahead(world: World, actor: np.void) -> float:
    """Between the ego's front bumper and the actor's rear, along the route."""
    distance, _ = world.way.route.locate(actor["x"], actor["y"], world.progress + 40, reach=70)
    return float(distance - world.progress - actor["half_length"] - EGO_LENGTH / 2)


def _pace(world: World, actor: np.void, gap: float) -> None:
    """Pull away as the ego comes up, and stay `gap` ahead of it."""
    ahead = _gap_ahead(world, actor)
    # It must not wait for a careful ego to come closer than that ever would.
    wanted = max(world.ego.speed + 0.35 * (gap - ahead), 0.35 * (CAREFUL_GAP - ahead))
    actor["cruise"] = min(max(wanted, 0.0), 15.0)


def _release(actor: np.void) -> None:
    actor["braking"], actor["cruise"], actor["eagerness"] = 0.0, RELEASED_SPEED, 1.0


class LeadBrakeScript(RoadScript):
    NEEDS = (30, 25)

    def __init__(self, hazard: LeadBrake, at: float) -> None:
        super().__init__(at)
        self.hazard = hazard

    def set_up(self, world: World) -> None:
        self.clear(world)
        start = max(self.at - self.NEEDS[0] + 5, world.progress + 12)
        self.lead = self.spawn_on_route(world, CAR, DRIVER, start, 0.0)

    def play(self, world: World) -> None:
        lead = self.actor(world, self.lead)
        if lead is None or self.lead in world.wrecks:
            return
        if self.started is None:
            _pace(world, lead, self.hazard.gap)
            if world.progress + self.hazard.gap >= self.at:
                self.start(world)
                lead["braking"] = self.hazard.deceleration
        elif lead["braking"] and lead["standing"] >= self.hazard.wait:
            _release(lead)


class CutInScript(RoadScript):
    NEEDS = (30, 25)

    def __init__(self, hazard: CutIn, at: float) -> None:
        super().__init__(at)
        self.hazard = hazard

    def set_up(self, world: World) -> None:
        self.clear(world)
        point = point_at(world.way, self.at)
        lane = world.town.network.lanes[point["lane"]]
        self.from_kerb = lane["left"] == NONE and lane["right"] == NONE
        if self.from_kerb:
            start, offset = self.at, self.kerb_offset(world) - 1.25
        else:
            start = max(self.at - self.NEEDS[0] + 5, world.progress + 12)
            offset = point["width"] * (1 if lane["left"] != NONE else -1)
        self.rival = self.spawn_on_route(world, LABELS.index(self.hazard.vehicle), DRIVER, start, offset)
        rival = world.actors[self.rival]
        rival["cruise"] = 0.0
        for number in world.within(math.inf):  # whoever is in its place
            other = world.actors[number]
            if not other["scripted"] and math.hypot(other["x"] - rival["x"], other["y"] - rival["y"]) < 12:
                world.remove(number)

    def play(self, world: World) -> None:
        rival = self.actor(world, self.rival)
        if rival is None or self.rival in world.wrecks:
            return
        if self.started is not None:
            if world.time > self.started + 7:
                _release(rival)
        elif (
            _gap_ahead(world, rival) < self.hazard.gap + 5
            if self.from_kerb
            else world.progress + self.hazard.gap >= self.at
        ):
            self.start(world)
            rival["offset_goal"], rival["cruise"] = 0.0, self.hazard.speed
        elif not self.from_kerb:
            _pace(world, rival, self.hazard.gap)


class CrossingScript(RoadScript):
    """Someone crosses from the right, timed to be in the ego's lane when the ego is."""

    NEEDS = (15, 8)

    def __init__(self, hazard: HiddenPedestrian | CrossingCyclist, at: float) -> None:
        super().__init__(at)
        self.hazard = hazard

    def set_up(self, world: World) -> None:
        self.clear(world)
        hidden, kerb = isinstance(self.hazard, HiddenPedestrian), self.kerb_offset(world)
        if hidden:
            self.spawn_on_route(world, TRUCK, FIXED, self.at - 4.4, kerb - 1.3)
        self.to_lane = (2.0 if hidden else 4.5) - kerb
        kind = PEDESTRIAN if hidden else CYCLIST
        self.crosser = self.spawn_on_route(world, kind, GLIDER, self.at, -self.to_lane, math.pi / 2)
        self.origin = world.actors[["x", "y"]][self.crosser].item()

    def play(self, world: World) -> None:
        crosser = self.actor(world, self.crosser)
        if crosser is None or self.crosser in world.wrecks:
            return
        if self.started is None:
            if time_to(world, self.at) <= self.to_lane / self.hazard.speed + self.hazard.lead:
                self.start(world)
                crosser["speed"] = self.hazard.speed
        elif crosser["speed"] and math.dist(self.origin, (crosser["x"], crosser["y"])) > self.to_lane + 2:
            # It goes on until it is off the road, and stops there.
            distance, _ = world.town.nearest_driving_points(np.array([crosser["x"], crosser["y"]]))
            crosser["speed"] *= distance < 4.5


class ObstacleScript(RoadScript):
    NEEDS = (30, 25)

    def __init__(self, hazard: Obstacle, at: float) -> None:
        super().__init__(at)
        self.hazard = hazard

    def set_up(self, world: World) -> None:
        self.clear(world)
        self.spawn_on_route(world, LABELS.index(self.hazard.object), FIXED, self.at, self.hazard.offset)

    def play(self, world: World) -> None:
        if world.progress > self.at - 35:
            self.start(world)
