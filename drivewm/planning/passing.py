"""Getting round what blocks the lane and will not move."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from drivewm.core.driving import EGO_FRONT, EGO_LENGTH, EGO_WIDTH, Observation
from drivewm.core.forecast import BARRIER, VEHICLE, Forecast
from drivewm.core.geometry import Array
from drivewm.core.route import SPACING, Route
from drivewm.planning.candidates import CRUISE, roll_out
from drivewm.planning.costs import Outlook
from drivewm.planning.risk import object_risk, raster_risk
from drivewm.sim.goal import AHEAD, Goal

SIGHT = 35.0
WAITING_GAP = 6.0  # from the bumper, which leaves room to steer round
RAMP, SIDE_GAP = 9.0, 0.8
QUEUE_LENGTH = 22.0  # whoever stands this near a junction is waiting to enter it
LONGEST_OBSTACLE = 9.5  # a longer one is a line of cars
# Seconds that a blocker must have stood still, if it has never moved, if it has, and if it seems to queue.
PATIENCE_S, PATIENCE_AFTER_MOVING_S, PATIENCE_IN_QUEUE_S = 2.5, 20.0, 100.0
LOOK_AHEAD_S = 6.0
ACCEPTED_RISK = 0.15


class Blocker(NamedTuple):
    """Along the whole route, and to its left."""

    near: float
    far: float
    right: float
    left: float


@dataclass(frozen=True)
class Swerve:
    begin: float  # distances of the rear axle along the route
    end: float
    width: float

    def applied(self, goal: Goal) -> Goal:
        along = goal.start + AHEAD
        share = (np.minimum(along - self.begin, self.end - along) / RAMP).clip(0, 1)
        return replace(goal, swerve=self.width * share**2 * (3 - 2 * share))


def _things(goal: Goal, forecast: Forecast) -> tuple[Array, Array, Array]:
    """(N, 4) bounds as in Blocker, (N,) speeds, and whether each could be an obstacle, for objects and cells."""
    grid = forecast.grid
    if forecast.objects:
        objects = forecast.objects
        real = objects.chances[0].sum(-1) > 0.4
        places, sizes, speeds = objects.now[real], objects.sizes[real], np.hypot(*objects.velocities[real].T)
        lifeless, raster = np.isin(objects.kinds[real], (VEHICLE, BARRIER)), forecast.standing[0]
    else:
        places, sizes, speeds, lifeless = np.zeros((0, 3)), np.zeros((0, 2)), np.zeros(0), np.zeros(0, bool)
        raster = grid.moved(forecast.occupancy[0, 0], np.linalg.inv(forecast.now_from_ego[0, 0]))
    along, offset, heading = goal.locate(places[:, :2])
    cos, sin = abs(np.cos(places[:, 2] - heading)), abs(np.sin(places[:, 2] - heading))
    length, width = (sizes[:, 0] * cos + sizes[:, 1] * sin) / 2, (sizes[:, 0] * sin + sizes[:, 1] * cos) / 2
    bounds = np.stack([along - length, along + length, offset - width, offset + width], axis=1)

    along, offset = np.meshgrid(np.arange(EGO_FRONT, SIGHT, grid.cell_x), np.arange(-1, 1.1, 0.5))
    full = grid.sample(raster, goal.place(along, offset)) > 0.5
    cells = np.stack([along[full] - 0.2, along[full] + 0.2, offset[full] - 0.3, offset[full] + 0.3], axis=1)
    # Cells that belong to a person say nothing new.
    gaps = abs(cells[:, None, :2].mean(-1) - bounds[~lifeless, :2].mean(-1))
    cells = cells[gaps.min(1, initial=math.inf) > 1.5]
    still = np.zeros(len(cells))
    return np.concatenate([bounds, cells]), np.append(speeds, still), np.append(lifeless, still == 0)


class Passing:
    def __init__(self, route: Route) -> None:
        self._junctions = np.flatnonzero(route.in_junction) * SPACING
        self._swerve: Swerve | None = None
        self._still_since = 0.0
        self._stands_at = self._seen_moving = -math.inf  # the blocker's places along the route

    def applied(self, goal: Goal, observation: Observation, forecast: Forecast, step_s: float) -> Goal:
        """The goal with a swerve once the way is clear to its end, and until then with a place to wait."""
        outlook, speed = Outlook(goal, forecast, step_s), observation.speed
        if swerve := self._swerve:
            can_give_up = abs(goal.offset) < 0.35 and goal.start < swerve.begin + 3
            if goal.start < swerve.end and not (can_give_up and _risk(swerve, outlook, speed) > 2 * ACCEPTED_RISK):
                return swerve.applied(goal)
            self._swerve = None
        blocker = self._find_blocker(goal, forecast, observation.time)
        if blocker is None:
            return goal
        at_junction = (
            (self._junctions > blocker.near - 4) & (self._junctions < blocker.near + QUEUE_LENGTH)
        ).any()
        queueing = at_junction or blocker.far - blocker.near > LONGEST_OBSTACLE
        moved = abs(blocker.near - self._seen_moving) < 10
        patience = PATIENCE_IN_QUEUE_S if queueing else PATIENCE_AFTER_MOVING_S if moved else PATIENCE_S
        room = blocker.near - goal.start - EGO_FRONT - WAITING_GAP
        if observation.time >= self._still_since + patience and room < 3 + speed and goal.stop > room + 25:
            begin, end = goal.start + max(min(room, 2), room - 2) - 1, blocker.far + RAMP - 1
            beside = EGO_WIDTH / 2 + SIDE_GAP
            ways = [Swerve(begin, end, width) for width in (blocker.left + beside, blocker.right - beside)]
            ways = [way for way in ways if _on_the_road(way, outlook)]
            if way := next((way for way in ways if _risk(way, outlook, speed) < ACCEPTED_RISK), None):
                self._swerve = way
                return way.applied(goal)
        return goal if at_junction else replace(goal, stop=min(goal.stop, room))

    def _find_blocker(self, goal: Goal, forecast: Forecast, time: float) -> Blocker | None:
        """The first thing in the lane, with whatever follows too closely to pull in between, if it stands."""
        bounds, speeds, lifeless = _things(goal, forecast)
        near, far, right, left = bounds.T
        in_lane = lifeless & (far > EGO_FRONT) & (near < SIGHT) & (left > -EGO_WIDTH / 2) & (right < EGO_WIDTH / 2)
        stood_at, self._stands_at = self._stands_at, -math.inf
        if not in_lane.any():
            return None
        first = near[in_lane].min()
        if speeds[in_lane & (near < first + 2)].max() > 1.5:
            self._seen_moving = goal.start + first
            return None
        last = first + 2
        while (further := far[in_lane & (near < last + EGO_LENGTH)].max()) > last:
            last = further
        group = in_lane & (near < last)
        blocker = Blocker(goal.start + first, goal.start + last, right[group].min(), left[group].max())
        if abs(blocker.near - stood_at) > 1.5:
            stood_at, self._still_since = blocker.near, time
        self._stands_at = stood_at
        return blocker


def _on_the_road(swerve: Swerve, outlook: Outlook) -> bool:
    """Without a drivable area to go by, only the left counts."""
    goal, forecast = swerve.applied(outlook.goal), outlook.forecast
    if forecast.drivable is None:
        return swerve.width > 0
    out = abs(goal.swerve) > 0.8 * abs(swerve.width)
    return bool(
        forecast.grid.sample(forecast.drivable, goal.place(AHEAD[out], goal.swerve[out]), 1.0).mean() > 0.6
    )


def _risk(swerve: Swerve, outlook: Outlook, speed: float) -> float:
    """Of driving it at full speed, with the forecast carried on beyond its horizon."""
    forecast, goal = outlook.forecast, swerve.applied(outlook.goal)
    drive = roll_out(CRUISE[None], goal, speed, LOOK_AHEAD_S)
    during = goal.start + drive.distances[0, :-1] < swerve.end - 2
    reach = np.zeros_like(drive.speeds)
    if not forecast.objects:
        return float(raster_risk(drive, forecast, outlook.step_s, reach)[0, during].max(initial=0))
    risks = object_risk(drive, forecast.objects, outlook.step_s, reach, 0.0)[0][:, during].max(1, initial=0)
    # What stands in the ego's own lane is what it is steering round.
    beside = abs(goal.locate(forecast.objects.now[:, :2])[1]) > 1.5
    return float(risks[beside].sum())
