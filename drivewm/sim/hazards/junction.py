"""Hazards in junctions: a stream of cars that will not yield, timed to meet the ego."""

from typing import NamedTuple

import numpy as np

from drivewm.core.geometry import wrap_angle
from drivewm.core.hazards import JunctionHazard, Merge, RedLightRunner, UnprotectedLeft
from drivewm.core.route import SPACING
from drivewm.sim.hazards.stage import Script, clear_stage, time_to
from drivewm.sim.maps.network import LEFT, NONE, STRAIGHT, Network, conflicts_of, points_of, successors_of, xy
from drivewm.sim.maps.routing import LaneRoute
from drivewm.sim.traffic.actors import CAR, DRIVER, PLAN_LANES
from drivewm.sim.traffic.lights import CYCLING, GREEN, RED
from drivewm.sim.traffic.plans import divert, extend_plan, place_on_lane
from drivewm.sim.world import World

SEARCH = 80.0  # how far past `at` the junction may be
HOLD_S = 45.0  # the longest that the lights wait for an ego that does not go
LAUNCH_S, COMMIT_S = 5.0, 1.2  # before the ego would reach the meeting point


class Meeting(NamedTuple):
    own_lane: int
    rival_lane: int
    mouth: float  # distances along the route
    distance: float
    rival_s: float


def find_meeting(hazard: JunctionHazard, network: Network, way: LaneRoute) -> Meeting | None:
    """The first place after `hazard.at` where the route meets a lane of the kind that the hazard needs."""
    lanes = network.lanes
    for own, mouth in zip(way.lanes.tolist(), way.lane_starts.tolist()):
        if not (lanes["gated"][own] and max(hazard.at - 10, 15) <= mouth <= hazard.at + SEARCH):
            continue
        own_points = points_of(network, own)
        for rival in sorted(conflicts_of(network, own), key=lambda lane: lanes["turn"][lane]):
            rival_points = points_of(network, rival)
            distances = np.linalg.norm(xy(own_points)[:, None] - xy(rival_points), axis=2)
            touching = np.argwhere(distances < 1.0)
            oncoming = abs(wrap_angle(rival_points["yaw"][0] - own_points["yaw"][0])) > 2.4
            if len(touching) and lanes["gated"][rival] and _suits(hazard, network, own, rival, oncoming):
                distance = mouth + own_points["s"][touching[0, 0]]
                if distance + 5 * SPACING < way.route.length:
                    return Meeting(own, rival, mouth, distance, rival_points["s"][touching[0, 1]])
    return None


def _suits(hazard: JunctionHazard, network: Network, own: int, rival: int, oncoming: bool) -> bool:
    mine, theirs = network.lanes[own], network.lanes[rival]
    if isinstance(hazard, RedLightRunner):
        return not oncoming and NONE != mine["light"] != theirs["light"] != NONE
    if isinstance(hazard, UnprotectedLeft):
        return oncoming and mine["turn"] == LEFT and theirs["turn"] == STRAIGHT
    same_exit = successors_of(network, own) == successors_of(network, rival)
    return isinstance(hazard, Merge) and same_exit and mine["turn"] != STRAIGHT and theirs["turn"] == STRAIGHT


class JunctionScript(Script):
    def __init__(self, hazard: JunctionHazard, meeting: Meeting) -> None:
        super().__init__(meeting.distance)
        self.hazard, self.meeting = hazard, meeting
        self.lights: list[int] = []

    def set_up(self, world: World) -> None:
        network, meeting = world.town.network, self.meeting
        clear_stage(world, world.progress, self.at, self.at)
        self.approach = [meeting.rival_lane]  # nearest first
        self.room = meeting.rival_s
        needed = self.hazard.speed * (LAUNCH_S + self.hazard.headway * self.hazard.vehicles)
        while self.room < needed and len(self.approach) < PLAN_LANES // 2:
            before = int(network.lanes["predecessor"][self.approach[-1]])
            if before == NONE or before in world.way.lanes[world.way.lane_starts < meeting.mouth][-3:]:
                break
            self.approach.append(before)
            self.room += network.lanes["length"][before]

        own, rival = network.lanes["light"][[meeting.own_lane, meeting.rival_lane]]
        if own != NONE:
            self.lights = np.flatnonzero(network.lights["group"] == network.lights["group"][own]).tolist()
            held = world.population.held_lights
            held[self.lights] = RED
            held[own] = GREEN
            if rival != NONE and not isinstance(self.hazard, RedLightRunner):
                held[rival] = GREEN

    def play(self, world: World) -> None:
        until_meeting = time_to(world, self.at) - self.hazard.lead
        if self.started is None:
            self._clear_approach(world)
            if until_meeting <= LAUNCH_S or world.progress > self.meeting.mouth - 5:
                self.start(world)
                self._launch(world, max(until_meeting, 2.0))
        elif self.cast:
            self._pace(world, until_meeting)
        overdue = self.started is not None and world.time > self.started + HOLD_S
        if self.lights and (world.progress > self.at + 8 or overdue):
            world.population.held_lights[self.lights] = CYCLING
            self.lights = []

    def _clear_approach(self, world: World) -> None:
        actors = world.actors
        divert(actors, world.town.network.lanes, np.array(self.approach[1:], dtype=np.int64))
        on_approach = (actors["plan"][:, 0, None] == self.approach[1:]).any(axis=1)
        for number in np.flatnonzero(on_approach & (actors["role"] == DRIVER)).tolist():
            world.remove(number)

    def _launch(self, world: World, lead_time: float) -> None:
        lanes, points = world.town.network[:2]
        for rank in range(self.hazard.vehicles):
            distance = self.hazard.speed * (lead_time + rank * self.hazard.headway)
            if rank and distance > self.room:
                break
            s, place = self.meeting.rival_s - min(distance, self.room), 0
            while s < -1e-6:
                place += 1
                s += lanes["length"][self.approach[place]]
            actor = world.actors[self.spawn(world, CAR, DRIVER)]
            actor["plan"][: place + 1], actor["planned"], actor["s"] = self.approach[place::-1], place + 1, s
            actor["heedless"], actor["speed"], actor["cruise"] = True, self.hazard.speed, self.hazard.speed
            extend_plan(actor, lanes)
            place_on_lane(actor, lanes, points)

    def _pace(self, world: World, until_meeting: float) -> None:
        """The first car adjusts its speed a little to arrive on time. Past the junction, all drive normally."""
        for rank, number in enumerate(self.cast):
            actor = self.actor(world, number)
            if actor is None or not actor["heedless"]:
                continue
            lane = int(actor["plan"][0])
            if lane not in self.approach or (lane == self.approach[0] and actor["s"] > self.meeting.rival_s + 5):
                actor["heedless"], actor["eagerness"], actor["cruise"] = False, 1.0, self.hazard.speed
            elif rank == 0 and until_meeting > COMMIT_S:
                lengths = world.town.network.lanes["length"][self.approach[1 : self.approach.index(lane) + 1]]
                wanted = (lengths.sum() + self.meeting.rival_s - actor["s"]) / until_meeting
                actor["cruise"] = min(max(wanted, 0.6 * self.hazard.speed), 1.3 * self.hazard.speed)
