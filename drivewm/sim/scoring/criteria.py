"""The Leaderboard's tests of driving. Each watches an episode tick by tick and writes down what it finds."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from drivewm.core.driving import EGO_LENGTH, Tick
from drivewm.core.geometry import wrap_angle
from drivewm.core.route import SPACING, Route
from drivewm.sim.maps.network import NONE, PARKING, STOP_SIGN, lane_pose, point_index
from drivewm.sim.maps.town import Town
from drivewm.sim.scoring.rules import OFF_LANES, TOO_SLOW, Rules

STANDING = 0.1  # m/s
SAME_COLLISION_S = 5.0
STOP_ZONE = 7.0  # a stop counts with the bumper this near the line
WRONG_WAY = math.radians(120)
COLLISIONS = {
    "pedestrian": "collisions_pedestrian",
    "vehicle": "collisions_vehicle",
    "static": "collisions_layout",
}


class Moment(NamedTuple):
    """The ego's middle."""

    time: float
    x: float
    y: float
    z: float
    yaw: float
    speed: float
    progress: float
    offset: float

    @property
    def place(self) -> str:
        return f"(x={self.x:.3f}, y={-self.y:.3f}, z={self.z:.3f})"  # in CARLA's axes, like the Leaderboard's


class Findings:
    def __init__(self) -> None:
        self.messages: dict[str, list[str]] = defaultdict(list)
        self.timeline: list[tuple[float, str]] = []

    def add(self, kind: str, message: str, time: float) -> None:
        self.messages[kind].append(message)
        self.timeline.append((round(time, 2), kind))


class Criterion:
    def update(self, before: Moment, now: Moment, tick: Tick, findings: Findings) -> None:
        raise NotImplementedError

    def finish(self, now: Moment, findings: Findings) -> None:
        """Report what can only be told at the end."""


class Collisions(Criterion):
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.last: tuple[int, Moment] | None = None

    def update(self, before: Moment, now: Moment, tick: Tick, findings: Findings) -> None:
        if max(before.speed, now.speed) < STANDING and not self.rules.first_generation:
            return  # being hit while standing is not the ego's fault
        for contact in tick.contacts:
            if self.last:
                identity, then = self.last
                again = identity == contact.identity and now.time - then.time < SAME_COLLISION_S
                if again or math.hypot(now.x - then.x, now.y - then.y) < self.rules.same_collision_m:
                    continue
            self.last = contact.identity, now
            message = f"Agent collided against object with type={contact.kind} and id={max(contact.identity, 0)}"
            findings.add(COLLISIONS[contact.kind], f"{message} at {now.place}", now.time)


class StopLines(Criterion):
    """Red lights and stop signs. Both are judged when the ego's tail crosses the line."""

    def __init__(self, town: Town) -> None:
        lanes, points = town.network[:2]
        numbers = np.flatnonzero(lanes["control"] >= STOP_SIGN).tolist()
        poses = np.array([lane_pose(lanes, points, lane, lanes["gate_s"][lane]) for lane in numbers]).reshape(
            -1, 4
        )
        self.position, self.z = poses[:, 0] + 1j * poses[:, 1], poses[:, 2]
        self.to_local = np.exp(-1j * poses[:, 3])
        self.half_width = (
            0.6 * points["width"][[point_index(lanes, lane, lanes["gate_s"][lane]) for lane in numbers]]
        )
        self.light = lanes["light"][numbers]
        self.since_stop, self.since_line, self.clear_for = math.inf, math.inf, 0.0

    def update(self, before: Moment, now: Moment, tick: Tick, findings: Findings) -> None:
        moved = math.hypot(now.x - before.x, now.y - before.y)
        self.since_stop = 0.0 if now.speed < STANDING else self.since_stop + moved
        self.since_line += moved
        self.clear_for -= 2 * moved
        if self.clear_for > 0 or not moved or self.since_line < 2:
            return
        was, tail = (
            (complex(m.x, m.y) - 0.4 * EGO_LENGTH * np.exp(1j * m.yaw) - self.position) * self.to_local
            for m in (before, now)
        )
        self.clear_for = (abs(tail) - self.half_width).min(initial=math.inf)
        crossed = (
            (was.real < 0) & (tail.real >= 0) & (abs(tail.imag) < self.half_width) & (abs(self.z - now.z) < 3)
        )
        if not crossed.any():
            return
        self.since_line, lights = 0.0, self.light[crossed]
        if (lights == NONE).all():
            if self.since_stop > STOP_ZONE + EGO_LENGTH:
                findings.add("stop_infraction", f"Agent ran a stop at {now.place}", now.time)
        elif tick.red_lights[lights[lights != NONE]].all():
            findings.add("red_light", f"Agent ran a red light {lights.max()} at {now.place}", now.time)


class OffLanes(Criterion):
    """The share of the route's progress that was made off the road, or against its direction."""

    def __init__(self, town: Town, route: Route, rules: Rules) -> None:
        self.town, self.route, self.margin = town, route, rules.lane_margin
        self.parking = town.network.points[town.point_numbers(PARKING)]
        self.furthest = self.astray = 0.0

    def update(self, before: Moment, now: Moment, tick: Tick, findings: Findings) -> None:
        gained = max(now.progress - self.furthest, 0.0)
        self.furthest += gained
        if gained and abs(now.offset) > 1.5 and not self._in_lane(now, tick.may_pass):
            self.astray += gained

    def _in_lane(self, now: Moment, may_pass: bool) -> bool:
        distance, number = self.town.nearest_driving_points(np.array([now.x, now.y]))
        point = self.town.network.points[number]
        if distance > point["width"] / 2 + self.margin:
            parking = np.hypot(self.parking["x"] - now.x, self.parking["y"] - now.y) - self.parking["width"] / 2
            return bool(parking.min(initial=math.inf) < self.margin)
        in_junction = self.town.network.lanes["junction"][point["lane"]] != NONE
        return may_pass or in_junction or abs(wrap_angle(point["yaw"] - now.yaw)) < WRONG_WAY

    def finish(self, now: Moment, findings: Findings) -> None:
        if self.astray:
            share = f"{100 * self.astray / self.furthest:.2f}% of the completed route"
            findings.add(
                OFF_LANES,
                f"Agent went outside its route lanes for about {self.astray:.3f} meters ({share})",
                now.time,
            )


class Slowness(Criterion):
    """The ego's mean speed against that of the traffic around it, over equal parts of the route."""

    def __init__(self, route: Route, rules: Rules) -> None:
        self.part = route.length / rules.speed_checkpoints if rules.speed_checkpoints else math.inf
        self.parts_done, self.own, self.traffic = 0, 0.0, 0.0

    def update(self, before: Moment, now: Moment, tick: Tick, findings: Findings) -> None:
        if tick.traffic_speed is not None:
            self.own, self.traffic = self.own + now.speed, self.traffic + tick.traffic_speed
        if now.progress + 2 * SPACING >= (self.parts_done + 1) * self.part:
            if self.own < self.traffic:
                message = f"Average speed is {100 * self.own / self.traffic:.2f}% of the surrounding traffic's one"
                findings.add(TOO_SLOW, message, now.time)
            self.parts_done, self.own, self.traffic = self.parts_done + 1, 0.0, 0.0
