"""What makes a trajectory bad. Each cost is a small object with a weight; none is learned."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field, NonNegativeFloat

from drivewm.core.driving import EGO_FRONT, EGO_WIDTH
from drivewm.core.forecast import Forecast
from drivewm.core.geometry import Array, leftward
from drivewm.core.settings import Settings
from drivewm.planning.candidates import GENTLE_BRAKING, OFFSET, STEP_S, Candidates
from drivewm.planning.risk import object_risk, raster_risk
from drivewm.sim.goal import Goal

TYPICAL_SPEED = 8.0


@dataclass(frozen=True)
class Outlook:
    """What candidates are judged against."""

    goal: Goal
    forecast: Forecast  # one future for all the candidates, or one for each
    step_s: float  # of the forecast


class Cost(Settings):
    """The weights are relative to progress, which gains one for driving at 8 m/s all along."""

    weight: NonNegativeFloat = 1.0

    @abstractmethod
    def __call__(self, candidates: Candidates, outlook: Outlook) -> Array:
        """(C,) before the weight."""


class Collision(Cost):
    """The chance of touching each thing, the more the sooner and the faster."""

    weight: NonNegativeFloat = 12.0
    discount: float = Field(0.6, gt=0, le=1)  # for each second ahead
    gap: NonNegativeFloat = 0.3  # metres, and
    gap_s: NonNegativeFloat = 0.0  # seconds, in front of the ego that count as part of it
    berth: NonNegativeFloat = 0.4  # metres round people, and as many seconds along their way

    def __call__(self, candidates: Candidates, outlook: Outlook) -> Array:
        forecast, reach = outlook.forecast, self.gap + self.gap_s * candidates.speeds
        risks = raster_risk(candidates, forecast, outlook.step_s, reach)[:, None] ** 2
        if forecast.objects:
            of_objects = object_risk(candidates, forecast.objects, outlook.step_s, reach, self.berth)
            risks = np.concatenate([risks, of_objects], axis=1)
        speeds = (candidates.speeds[:, 1:] + candidates.speeds[:, :-1]) / 2
        harm = (0.3 + 0.7 * np.sqrt(speeds / TYPICAL_SPEED)) * self.discount ** candidates.times[:-1]
        weighed = risks * harm[:, None]
        # With the mean, the shorter of two contacts wins.
        return (weighed.max(-1) + weighed.mean(-1)).sum(-1)


class Headway(Collision):
    """The same for the room that the ego would need if things went otherwise."""

    weight: NonNegativeFloat = 1.5
    gap: NonNegativeFloat = 2.5
    gap_s: NonNegativeFloat = 0.7
    berth: NonNegativeFloat = 0.7


class OffRoad(Cost):
    """The share of the time that a front corner is off the drivable area."""

    weight: NonNegativeFloat = 0.3

    def __call__(self, candidates: Candidates, outlook: Outlook) -> Array:
        forecast, poses = outlook.forecast, candidates.poses[:, 2::2]
        if forecast.drivable is None:
            return np.zeros(len(candidates))
        left = leftward(poses[..., 2])
        front = poses[..., :2] + EGO_FRONT / 2 * left[..., ::-1] * (1, -1)
        corners = np.stack([front + EGO_WIDTH / 2 * left, front - EGO_WIDTH / 2 * left])
        return 1 - forecast.grid.sample(forecast.drivable, corners, beyond=1.0).min(0).mean(-1)


class StopLine(Cost):
    """Metres past the place where a light, a sign or an obstacle holds the ego, once it has braked."""

    weight: NonNegativeFloat = 1.0

    def __call__(self, candidates: Candidates, outlook: Outlook) -> Array:
        end = candidates.distances[:, -1] + candidates.speeds[:, -1] ** 2 / (2.4 * GENTLE_BRAKING)
        return (end - max(outlook.goal.stop, 0)).clip(0)


class Progress(Cost):
    def __call__(self, candidates: Candidates, outlook: Outlook) -> Array:
        return -candidates.distances[:, -1] / (TYPICAL_SPEED * candidates.times[-1])


class Comfort(Cost):
    """Mean squared acceleration, along the way and across it."""

    weight: NonNegativeFloat = 0.01

    def __call__(self, candidates: Candidates, outlook: Outlook) -> Array:
        along = np.diff(candidates.speeds) / STEP_S
        across = candidates.speeds[:, 1:] * np.diff(candidates.poses[..., 2]) / STEP_S
        return (along**2 + across**2 / 2).mean(1)


class LaneKeeping(Cost):
    """Metres from the goal's line. It grows fast once the ego would leave its lane."""

    weight: NonNegativeFloat = 0.15

    def __call__(self, candidates: Candidates, outlook: Outlook) -> Array:
        offset = abs(candidates.manoeuvres[:, OFFSET])
        return offset + 10 * (offset - 0.7).clip(0)


class Costs(Settings):
    collision: Collision = Collision()
    headway: Headway = Headway()
    off_road: OffRoad = OffRoad()
    stop_line: StopLine = StopLine()
    progress: Progress = Progress()
    comfort: Comfort = Comfort()
    lane_keeping: LaneKeeping = LaneKeeping()


def total_cost(costs: Sequence[Cost], candidates: Candidates, outlook: Outlook) -> Array:
    return sum(
        (cost.weight * cost(candidates, outlook) for cost in costs if cost.weight), np.zeros(len(candidates))
    )
