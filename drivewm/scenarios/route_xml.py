"""Scenarios as a Leaderboard 2 route file."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from drivewm.core.hazards import Replay
from drivewm.core.route import SPACING
from drivewm.core.scenario import Scenario, Waypoint
from drivewm.core.xml import add
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.route_files import EXTRAS, STAND_INS, weather_parameters


def _place(parent: Element, tag: str, point: Waypoint) -> None:
    yaw = {} if point.yaw is None else {"yaw": -math.degrees(point.yaw)}
    add(parent, tag, x=point.x, y=-point.y, z=point.z, **yaw)


def routes_element(scenarios: Sequence[Scenario], maps: Path | None) -> Element:
    """What the format has no place for goes into elements of our own, which the Leaderboard passes over."""
    root = Element("routes")
    for number, scenario in enumerate(scenarios):
        route = add(root, "route", id=number, town=scenario.town)
        add(route, EXTRAS, name=scenario.name, seed=scenario.seed, **dict(scenario.traffic))
        weathers, waypoints, staged = (add(route, tag) for tag in ("weathers", "waypoints", "scenarios"))
        for key in scenario.weathers:
            add(weathers, "weather", route_percentage=100 * key.progress, **weather_parameters(key.weather))
        for waypoint in scenario.waypoints:
            _place(waypoints, "position", waypoint)
        line = plan_route(load_town(scenario.town, maps), scenario.waypoints, f"route {scenario.name}").route
        for rank, hazard in enumerate(scenario.hazards):
            if isinstance(hazard, Replay):  # which no type of the Leaderboard's is like
                add(staged, EXTRAS, **hazard.model_dump() | {"actors": json.dumps(hazard.model_dump()["actors"])})
                continue
            kind, index = STAND_INS[hazard.kind][0], min(round(hazard.at / SPACING), len(line.points) - 1)
            element, (x, y, z) = add(staged, "scenario", name=f"{kind}_{rank + 1}", type=kind), line.points[index]
            _place(element, "trigger_point", Waypoint(x=x, y=y, z=z, yaw=line.yaw[index]))
            add(element, EXTRAS, **hazard.model_dump(exclude_none=True))
    return root
