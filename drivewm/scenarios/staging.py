"""An imagined future as a scenario that a simulator replays."""

from functools import cache

import numpy as np

from drivewm.core.driving import EGO_CENTRE
from drivewm.core.errors import reading
from drivewm.core.forecast import KINDS
from drivewm.core.geometry import Array, flatten, planar_pose, transform_points, wrap_angle, yaw_of
from drivewm.core.hazards import MOST_PLAYERS, Player, Replay
from drivewm.core.log import Log
from drivewm.core.scenario import Scenario, WeatherAt
from drivewm.core.weather import Weather
from drivewm.data.recording import Recording
from drivewm.scenarios.making import make_scenario
from drivewm.scenarios.shrinking import EMPTY
from drivewm.scenarios.template import Template
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town
from drivewm.world.trajectories import Trajectories

TRUCK_LENGTH = 5.5
STREETS_TRIED, STREET_AHEAD = 24, 45


@cache
def _straight_street() -> tuple[Scenario, float]:
    """And a place on it that has a run-up."""
    template = Template({"hazards": "obstacle", "length": 120, "weather": "ClearNoon"}, "a street")

    def bend(scenario: Scenario) -> float:
        route = plan_route(load_town(scenario.town), scenario.waypoints, "a street").route
        return float(np.ptp(route.yaw[: int(scenario.hazards[0].at) + STREET_AHEAD]))

    street = min((make_scenario(template, number, 0, None) for number in range(STREETS_TRIED)), key=bend)
    return street, street.hazards[0].at


def _setting(log: Log, index: int) -> tuple[Scenario, float, Array]:
    """A scenario, the ego's place on its route, and `stage_from_ego`. Logs without a map get a straight street."""
    if not isinstance(log, Recording) or not (advised := log.advice()):
        return *_straight_street(), planar_pose(np.array(-EGO_CENTRE), np.array(0.0), np.array(0.0))
    route, at = advised[0], 0.0
    for x, y, _, _ in log.world_from_ego[: index + 1] @ (EGO_CENTRE, 0, 0, 1):
        at = max(round(route.locate(x, y, at, reach=20)[0], 2), 0.0)
    (place,), (yaw,) = route.pose_at(np.array([at]))
    with reading(log.folder):
        scenario = Scenario.model_validate(log.header.episode.get("scenario"))
    scenario = scenario.model_copy(
        update={"weathers": (WeatherAt(weather=scenario.weather_at(at / route.length)),)}
    )
    return scenario, at, np.linalg.inv(planar_pose(place[0], place[1], yaw)) @ flatten(log.world_from_ego[index])


def _players(others: Trajectories, stage_from_ego: Array, step_s: float) -> tuple[Player, ...]:
    """The nearest first. Followers are left out: they could not brake for a slower ego."""
    players = []
    for number in np.argsort(np.nanmin(np.hypot(others.poses[..., 0], others.poses[..., 1]), axis=1)).tolist():
        steps = np.flatnonzero(~np.isnan(others.poses[number, :, 0]))
        poses, size, kind = others.poses[number, steps], others.sizes[number], KINDS[others.kinds[number]]
        if len(steps) > 1 and not (poses[0, 0] < EGO_CENTRE and abs(poses[0, 1]) < 2):
            places, yaws = transform_points(stage_from_ego, poses[:, :2]), poses[:, 2] + yaw_of(stage_from_ego)
            path = np.column_stack([steps * step_s, places, wrap_angle(yaws)])
            label = kind if kind != "vehicle" else "truck" if size[0] > TRUCK_LENGTH else "car"
            values = {"label": label, "size": size.clip(0.2, 20).round(2).tolist(), "path": path.round(3).tolist()}
            players.append(Player.model_validate(values))
    return tuple(players[:MOST_PLAYERS])


def staged(
    name: str, log: Log, index: int, speed: float, others: Trajectories, step_s: float, weather: Weather | None
) -> Scenario:
    """The imagined objects are the only traffic."""
    scenario, at, stage_from_ego = _setting(log, index)
    replay = Replay(at=at, pace=round(min(max(speed, 3), 30), 2), actors=_players(others, stage_from_ego, step_s))
    weathers = (WeatherAt(weather=weather),) if weather else scenario.weathers
    return scenario.model_copy(update={"name": name, "hazards": (replay,), "traffic": EMPTY, "weathers": weathers})
