"""A scenario as ASAM OpenSCENARIO 1.2. Hazards follow their rehearsed paths once the ego comes near."""

import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from drivewm.core.driving import EGO_CENTRE, EGO_HEIGHT, EGO_LENGTH, EGO_WIDTH, WHEELBASE
from drivewm.core.scenario import Scenario
from drivewm.core.weather import Weather
from drivewm.core.xml import add
from drivewm.scenarios.rehearsal import Part, rehearse
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town
from drivewm.sim.traffic.actors import BARRIER, CAR, CYCLIST, PEDESTRIAN, TRUCK
from drivewm.sim.vehicle import FULL_BRAKE, FULL_THROTTLE, MAX_WHEEL_ANGLE

EGO = "ego"
CATEGORIES = {CAR: "car", TRUCK: "truck", CYCLIST: "bicycle"}
WAYPOINTS_APART = 10
HOURS = {"day": 12, "dusk": 19, "night": 23}
OKTAS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight")


def _position(parent: Element, pose: Sequence[float]) -> None:
    add(parent, "Position/WorldPosition", **{key: round(value, 4) for key, value in zip("xyzh", pose)})


def _entity(entities: Element, name: str, kind: int, size: Sequence[float], middle: float = 0.0) -> None:
    """`middle` is how far ahead of its origin that is."""
    holder = add(entities, "ScenarioObject", name=name)
    if kind == PEDESTRIAN:
        body = add(holder, "Pedestrian", name=name, mass=75, pedestrianCategory="pedestrian")
    elif kind == BARRIER:
        body = add(holder, "MiscObject", name=name, mass=200, miscObjectCategory="barrier")
    else:
        body = add(holder, "Vehicle", name=name, vehicleCategory=CATEGORIES[kind])
        add(body, "Performance", maxSpeed=50, maxAcceleration=FULL_THROTTLE, maxDeceleration=FULL_BRAKE)
        axles, half_base = add(body, "Axles"), size[0] * WHEELBASE / EGO_LENGTH / 2
        for tag, x, steering in (("FrontAxle", half_base, MAX_WHEEL_ANGLE), ("RearAxle", -half_base, 0)):
            wheels = {"wheelDiameter": 0.7, "trackWidth": size[1], "positionZ": 0.35}
            add(axles, tag, maxSteering=steering, positionX=round(middle + x, 3), **wheels)
    box = add(body, "BoundingBox")
    add(box, "Center", x=middle, y=0, z=size[2] / 2)
    add(box, "Dimensions", length=size[0], width=size[1], height=size[2])
    add(body, "Properties")


def _environment(actions: Element, weather: Weather) -> None:
    environment = add(actions, "GlobalAction/EnvironmentAction/Environment", name=weather.condition)
    add(environment, "TimeOfDay", animation="false", dateTime=f"2020-06-21T{HOURS[weather.time_of_day]}:00:00")
    sky = add(environment, "Weather", fractionalCloudCover=f"{OKTAS[round(8 * weather.cloudiness)]}Oktas")
    add(sky, "Sun", azimuth=(math.pi / 2 - weather.sun_azimuth) % math.tau, elevation=weather.sun_altitude)
    add(sky, "Fog", visualRange=round(40 / weather.visible_fog) if weather.condition == "fog" else 10000)
    add(
        sky,
        "Precipitation",
        precipitationType="rain" if weather.rain else "dry",
        precipitationIntensity=20 * weather.rain,
    )


def _condition(parent: Element, tag: str, name: str) -> Element:
    return add(parent, f"{tag}/ConditionGroup/Condition", name=name, delay=0, conditionEdge="none")


def _at_time(parent: Element, tag: str, seconds: float) -> None:
    add(
        _condition(parent, tag, "time"),
        "ByValueCondition/SimulationTimeCondition",
        value=seconds,
        rule="greaterOrEqual",
    )


def _play(act: Element, part: Part, moments: np.ndarray) -> None:
    group = add(act, "ManeuverGroup", name=part.name, maximumExecutionCount=1)
    add(add(group, "Actors", selectTriggeringEntities="false"), "EntityRef", entityRef=part.name)
    event = add(add(group, "Maneuver", name=part.name), "Event", name=part.name, priority="override")
    action = add(add(event, "Action", name=part.name), "PrivateAction/RoutingAction/FollowTrajectoryAction")
    line = add(add(action, "TrajectoryRef/Trajectory", name=part.name, closed="false"), "Shape/Polyline")
    for time, _, *pose in moments.tolist():
        _position(add(line, "Vertex", time=round(time - moments[0, 0], 2)), pose)
    add(action, "TimeReference/Timing", domainAbsoluteRelative="relative", scale=1, offset=0)
    add(action, "TrajectoryFollowingMode", followingMode="position")
    trigger = add(_condition(event, "StartTrigger", "ego is near"), "ByEntityCondition")
    add(add(trigger, "TriggeringEntities", triggeringEntitiesRule="any"), "EntityRef", entityRef=EGO)
    add(trigger, "EntityCondition/TraveledDistanceCondition", value=round(max(moments[0, 1], 0), 2))


def openscenario_element(scenario: Scenario, maps: Path | None, map_file: str) -> Element:
    route = plan_route(load_town(scenario.town, maps), scenario.waypoints, f"route {scenario.name}").route
    parts, duration = rehearse(scenario, maps)
    root = Element("OpenSCENARIO")
    add(
        root,
        "FileHeader",
        revMajor=1,
        revMinor=2,
        date="2020-01-01T00:00:00",
        author="drivewm",
        description=scenario.name,
    )
    add(root, "CatalogLocations")
    add(root, "RoadNetwork/LogicFile", filepath=map_file)
    entities, board = add(root, "Entities"), add(root, "Storyboard")
    actions = add(board, "Init/Actions")
    _environment(actions, scenario.weather_at(0))

    _entity(entities, EGO, CAR, (EGO_LENGTH, EGO_WIDTH, EGO_HEIGHT), EGO_CENTRE)
    ego, (x, y), yaw = (
        add(actions, "Private", entityRef=EGO),
        route.pose_at(np.array([-EGO_CENTRE]))[0][0],
        route.yaw[0],
    )
    _position(add(ego, "PrivateAction/TeleportAction"), (x, y, route.points[0, 2], yaw))
    way = add(ego, "PrivateAction/RoutingAction/AssignRouteAction/Route", name="route", closed="false")
    for index in [*range(0, len(route.points) - 1, WAYPOINTS_APART), -1]:
        _position(add(way, "Waypoint", routeStrategy="shortest"), (*route.points[index], route.yaw[index]))

    act = Element("Act", name="hazards")
    for part in parts:
        actor, moments = part.actor, np.array(part.moments)
        size = 2 * actor["half_length"], 2 * actor["half_width"], actor["height"]
        _entity(entities, part.name, int(actor["kind"]), np.round(size, 2).tolist())
        _position(
            add(add(actions, "Private", entityRef=part.name), "PrivateAction/TeleportAction"),
            moments[0, 2:].tolist(),
        )
        moving = np.flatnonzero(np.diff(moments[:, 2:4], axis=0).any(1))
        if len(moving):
            _play(act, part, moments[moving[0] : moving[-1] + 2])
    if len(act):
        _at_time(act, "StartTrigger", 0)
        add(board, "Story", name="story").append(act)
    _at_time(board, "StopTrigger", math.ceil(2 * duration))
    return root
