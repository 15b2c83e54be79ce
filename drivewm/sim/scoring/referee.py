"""The one scorer. It follows an episode in any simulator, ends it, and writes its record."""

import math
from typing import Any

from drivewm.core.driving import EGO_CENTRE, Tick
from drivewm.core.route import SPACING
from drivewm.sim.maps.town import Town
from drivewm.sim.scoring.criteria import STANDING, Collisions, Findings, Moment, OffLanes, Slowness, StopLines
from drivewm.sim.scoring.results import RouteRecord, Scores
from drivewm.sim.scoring.rules import TOO_SLOW, Rules

GOAL_SHARE, GOAL_RADIUS = 0.99, 10.0
LOST, WANDERING, WANDERING_SHARE = 30.0, 15.0, 0.3
HAZARD_TIMEOUT_S = 240.0


class Referee:
    def __init__(self, town: Town, rules: Rules, first: Tick) -> None:
        self.rules, self.route = rules, first.observation.route
        self.findings = Findings()
        self.criteria = [
            Collisions(rules),
            StopLines(town),
            OffLanes(town, self.route, rules),
            Slowness(self.route, rules),
        ]
        self.completed, self.failure = False, ""
        self.furthest = self._wandered = self._moved_at = self._free_at = 0.0
        self._allowance_s = 5 + 0.8 * self.route.length if rules.first_generation else 300.0
        self.now = self._moment(first, 0.0)

    @property
    def finished(self) -> bool:
        return self.completed or bool(self.failure)

    @property
    def faulted(self) -> bool:
        """Whether the route can no longer be a success."""
        return any(kind != TOO_SLOW for _, kind in self.findings.timeline)

    @property
    def completion(self) -> float:
        return 100.0 if self.completed else min(100 * self.furthest / self.route.length, 100 * GOAL_SHARE)

    def _moment(self, tick: Tick, near: float) -> Moment:
        observation = tick.observation
        x, y, z, _ = (observation.world_from_ego @ (EGO_CENTRE, 0, 0, 1)).tolist()
        yaw = math.atan2(observation.world_from_ego[1, 0], observation.world_from_ego[0, 0])
        return Moment(observation.time, x, y, z, yaw, observation.speed, *self.route.locate(x, y, near))

    def update(self, tick: Tick) -> None:
        before, now = self.now, self._moment(tick, self.furthest)
        self.now = now
        for criterion in self.criteria:
            criterion.update(before, now, tick, self.findings)

        gained = max(min(now.progress, self.route.length) - self.furthest, 0.0)
        self.furthest += gained
        index = round(self.furthest / SPACING)
        distance = math.hypot(now.x - self.route.points[index, 0], now.y - self.route.points[index, 1])
        self._wandered += gained * (distance > WANDERING)
        if not self.rules.first_generation:
            self._allowance_s += gained / (0.1 * self.route.speed_limit[index])
        if now.speed >= STANDING:
            self._moved_at = now.time
        if not tick.in_hazard:
            self._free_at = now.time
        elif now.time - self._free_at > HAZARD_TIMEOUT_S and not self.rules.first_generation:
            self._free_at = math.inf
            self.findings.add("scenario_timeouts", "Agent timed out a scenario", now.time)

        if (
            self.furthest > GOAL_SHARE * self.route.length
            and math.dist(now[1:3], self.route.points[-1, :2]) < GOAL_RADIUS
        ):
            self.completed = True
        elif distance > LOST or self._wandered > WANDERING_SHARE * self.route.length:
            self._end(
                "route_dev", "Agent deviated from the route", f"Agent deviated from the route at {now.place}"
            )
        elif now.time - self._moved_at >= self.rules.blocked_s:
            self._end("vehicle_blocked", "Agent got blocked", f"Agent got blocked at {now.place}")
        elif now.time > self._allowance_s:
            self._end("route_timeout", "Agent timed out", "Route timeout.")
        elif now.time >= self.rules.longest_s:
            self.failure = "TickRuntime"

    def _end(self, kind: str, failure: str, message: str) -> None:
        self.failure = failure
        self.findings.add(kind, message, self.now.time)

    def record(self, route_id: str, meta: dict[str, Any]) -> RouteRecord:
        """Call once, when the episode is over."""
        for criterion in self.criteria:
            criterion.finish(self.now, self.findings)
        perfect = not self.findings.timeline and not self.rules.first_generation
        return RouteRecord(
            route_id=route_id,
            status=f"Failed - {self.failure}" if not self.completed else "Perfect" if perfect else "Completed",
            infractions={kind: self.findings.messages[kind] for kind in self.rules.kinds},
            scores=Scores(score_route=round(self.completion, 6)),
            meta={
                "route_length": self.route.length,
                "duration_game": round(self.now.time, 3),
                "timeline": self.findings.timeline,
                **meta,
            },
        ).scored(self.rules)
