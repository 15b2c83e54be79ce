"""The expert: a privileged agent that is told where everyone else is going."""

import math

import numpy as np

from drivewm.core.driving import EGO_LENGTH, EGO_WIDTH, Agent, Control, Observation, Truth
from drivewm.core.geometry import Array
from drivewm.core.kernels import kernel
from drivewm.core.rig import Rig
from drivewm.core.route import SPACING
from drivewm.sim.controller import MAX_ACCELERATION, RouteFollower, corner_cuts, track
from drivewm.sim.traffic.actors import separation

TOP_SPEED = 9.0
PATH_POINTS = 90
HORIZON_S = 4.0
SIDE_MARGIN, FRONT_MARGIN, HEADWAY_S = 0.25, 1.5, 0.5
BRAKING, GENTLE_BRAKING = 5.0, 2.5
RAMP = 11.0  # metres to move over by one lane
PASSING_SPEED = 7.0
WIDER = (0.0, 0.3, 0.6, 0.9)  # metres beyond the middle of the next lane, where lanes are narrow


@kernel()
def _blocked_cells(path: Array, futures: Array, half_sizes: Array, steps: int, patient: bool) -> Array:
    """(steps, points) bool: the ego would touch somebody if it were at that point of the path at that step."""
    blocked = np.zeros((steps, len(path)), np.bool_)
    tangents = np.empty((len(path), 2))
    for point in range(len(path)):
        after, before = min(point + 1, len(path) - 1), max(point - 1, 0)
        dx, dy = path[after, 0] - path[before, 0], path[after, 1] - path[before, 1]
        tangents[point, 0], tangents[point, 1] = dx / math.hypot(dx, dy), dy / math.hypot(dx, dy)
    for actor in range(len(futures)):
        dx, dy = futures[actor, 0, 0] - path[0, 0], futures[actor, 0, 1] - path[0, 1]
        behind = dx * tangents[0, 0] + dy * tangents[0, 1] < -1
        aligned = (
            math.cos(futures[actor, 0, 2]) * tangents[0, 0] + math.sin(futures[actor, 0, 2]) * tangents[0, 1] > 0.5
        )
        if behind and aligned and not (patient and abs(dy * tangents[0, 0] - dx * tangents[0, 1]) > 1.5):
            continue  # a follower looks out for the ego, and braking would not help
        reach = EGO_LENGTH / 2 + EGO_WIDTH / 2 + half_sizes[actor, 0] + half_sizes[actor, 1]
        for step in range(steps):
            x, y, yaw = futures[actor, step, 0], futures[actor, step, 1], futures[actor, step, 2]
            point = 0
            while point < len(path):
                distance = math.sqrt((path[point, 0] - x) ** 2 + (path[point, 1] - y) ** 2)
                if distance < reach:
                    other = (x, y, math.cos(yaw), math.sin(yaw), half_sizes[actor, 0], half_sizes[actor, 1])
                    size = (EGO_LENGTH / 2, EGO_WIDTH / 2 + SIDE_MARGIN)
                    ego = (
                        path[point, 0],
                        path[point, 1],
                        tangents[point, 0],
                        tangents[point, 1],
                        size[0],
                        size[1],
                    )
                    blocked[step, point] |= separation(ego, other) < 0
                point += max(int((distance - reach) / (1.5 * SPACING)), 1)
    return blocked


@kernel()
def _first_conflict(
    blocked: Array, allowed: Array, start: float, speed: float, target: float, step_s: float
) -> int:
    """The step at which driving at `target` comes too close to somebody, or the number of steps."""
    distance = start
    for step in range(1, len(blocked)):
        wanted = min(target, allowed[min(int(distance / SPACING), len(allowed) - 1)])
        change = min(max(wanted - speed, -BRAKING * step_s), MAX_ACCELERATION * step_s)
        distance += (speed + change / 2) * step_s
        speed += change
        front = distance + (FRONT_MARGIN + HEADWAY_S * speed if target else 0.0)
        for point in range(int(distance / SPACING + 0.5), min(int(front / SPACING + 0.5) + 1, blocked.shape[1])):
            for when in range(max(step - 1, 1), min(step + 3, len(blocked))):
                if blocked[when, point] and (when == step or not blocked[step, max(point - 8, 0)]):
                    return step
    return len(blocked)


@kernel()
def _fastest_safe_speed(blocked: Array, allowed: Array, start: float, speed: float, step_s: float) -> float:
    """With no safe speed, the one that puts the trouble off longest."""
    best, latest = 0.0, -1
    for notch in range(int(2 * TOP_SPEED), -1, -1):
        conflict = _first_conflict(blocked, allowed, start, speed, notch / 2, step_s)
        if conflict == len(blocked):
            return notch / 2
        if conflict >= latest:
            best, latest = notch / 2, conflict
    return best


class Expert(Agent):
    rig = Rig()
    privileged = True

    def __init__(self) -> None:
        self.speed, self.offsets = 0.0, np.zeros(PATH_POINTS)  # that it last wanted
        self._follower: RouteFollower | None = None
        self._cuts = np.zeros(0)  # to the left of each point of its route
        self._passing: tuple[float, float, float] | None = None  # where the swerve starts and ends, and its width

    def act(self, observation: Observation) -> Control:
        truth = observation.truth
        assert truth is not None, "the expert is privileged"
        if self._follower is None:
            self._follower = RouteFollower(observation.route, TOP_SPEED)
            self._cuts = corner_cuts(self._follower.route)
        follower = self._follower
        follower.update(observation)
        start = max(follower.progress - follower.index * SPACING, 0.0)
        room = truth.stop_line - 0.8
        if self._passing and follower.progress > self._passing[1]:
            self._passing = None
        if not self._passing:
            room = min(room, self._consider_passing(follower, truth, start, observation.speed))

        self.offsets = self._offsets(follower, self._passing)
        path = follower.path(self.offsets)
        allowed = self._allowed_speeds(follower, room + start, self._passing)
        blocked = _blocked_cells(path, truth.futures, truth.half_sizes, round(HORIZON_S / truth.step_s) + 1, False)
        safe = _fastest_safe_speed(blocked, allowed, start, observation.speed, truth.step_s)
        stopping = math.sqrt(2 * GENTLE_BRAKING * max(room - 0.3 * observation.speed, 0.0)) if room > 0.3 else 0.0
        self.speed = min(safe, stopping, follower.speeds[follower.index + 2])
        return track(observation, path[:20], self.speed)

    def _offsets(self, follower: RouteFollower, passing: tuple[float, float, float] | None) -> Array:
        cuts = self._cuts[follower.index : follower.index + PATH_POINTS]
        if passing is None:
            return cuts
        begin, end, width = passing
        distance = (follower.index + np.arange(PATH_POINTS)) * SPACING
        share = (np.minimum(distance - begin, end - distance) / RAMP).clip(0, 1)
        return cuts + width * share**2 * (3 - 2 * share)

    @staticmethod
    def _allowed_speeds(follower: RouteFollower, room: float, passing: tuple[float, float, float] | None) -> Array:
        stopping = np.sqrt(2 * GENTLE_BRAKING * (room - np.arange(PATH_POINTS) * SPACING).clip(0))
        allowed = np.minimum(follower.speeds[follower.index : follower.index + PATH_POINTS], stopping)
        return allowed.clip(max=PASSING_SPEED) if passing else allowed

    def _consider_passing(self, follower: RouteFollower, truth: Truth, start: float, speed: float) -> float:
        """Start round an obstacle if the way is clear to the end. Otherwise, return the room before it."""
        lane = follower.path(np.zeros(45))
        fixed = np.flatnonzero(
            _blocked_cells(lane, truth.futures[truth.fixed], truth.half_sizes[truth.fixed], 1, False)
        )
        if not len(fixed):
            return math.inf
        first, last = (follower.index + fixed[[0, -1]]) * SPACING
        begin = max(first - RAMP + 1, follower.progress - 2)
        if begin - follower.progress < 3 + speed**2 / (2 * GENTLE_BRAKING):
            for extra in WIDER:
                width = truth.passing_offset + math.copysign(extra, truth.passing_offset)
                passing = (begin, last + RAMP - 1, width)
                if self._is_clear(follower, truth, start, speed, passing):
                    self._passing = passing
                    return math.inf
        return float(first - RAMP - follower.progress)

    def _is_clear(
        self,
        follower: RouteFollower,
        truth: Truth,
        start: float,
        speed: float,
        passing: tuple[float, float, float],
    ) -> bool:
        points = int((passing[1] - follower.progress) / SPACING) + 4
        path = follower.path(self._offsets(follower, passing))[:points]
        blocked = _blocked_cells(path, truth.futures, truth.half_sizes, truth.futures.shape[1], True)
        allowed = self._allowed_speeds(follower, math.inf, passing)
        return _first_conflict(blocked, allowed, start, speed, TOP_SPEED, truth.step_s) == len(blocked)
