"""Leaderboard route files, of either generation. CARLA's left-handed axes and degrees end here."""

import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from drivewm.core.errors import InputError, reading
from drivewm.core.files import MOST_TEXT_BYTES, read_up_to
from drivewm.core.geometry import wrap_angle
from drivewm.core.hazards import Hazard
from drivewm.core.route import SPACING
from drivewm.core.scenario import Scenario, Waypoint, WeatherAt
from drivewm.core.weather import Weather
from drivewm.core.xml import number_of, parse_xml, text_of
from drivewm.sim.hazards.scripts import place_hazard
from drivewm.sim.maps.routing import LaneRoute
from drivewm.sim.maps.town import Town

# The hazard that stands in for each of the Leaderboard's scenario types.
STAND_INS = {
    "lead_brake": ("HardBreakRoute",),
    "cut_in": ("ParkingCutIn", "StaticCutIn", "HighwayCutIn"),
    "hidden_pedestrian": ("DynamicObjectCrossing", "ParkingCrossingPedestrian"),
    "crossing_cyclist": ("VehicleTurningRoute",),
    "obstacle": tuple(
        f"{name}{ways}"
        for name in ("Accident", "ConstructionObstacle", "ParkedObstacle")
        for ways in ("", "TwoWays")
    ),
    "red_light_runner": ("OppositeVehicleRunningRedLight",),
    "unprotected_left": ("SignalizedJunctionLeftTurn", "NonSignalizedJunctionLeftTurn"),
    "merge": ("SignalizedJunctionRightTurn", "NonSignalizedJunctionRightTurn"),
}
HAZARD_OF = {name: kind for kind, names in STAND_INS.items() for name in names}
EXTRAS = "drivewm"  # the element in which our own exports keep what the format has no place for
TRIGGER_RADIUS = 5.0
DEFAULT_WEATHER = Weather(cloudiness=0.3, sun_altitude=math.radians(70))


class FileRoute(NamedTuple):
    scenario: Scenario  # with only the hazards that we exported
    triggers: list[tuple[str, Waypoint]]  # the type and the place of each scenario on it
    first_generation: bool
    ours: bool  # drivewm wrote it


def parse_routes(path: Path) -> list[FileRoute]:
    text = read_up_to(path, MOST_TEXT_BYTES)
    routes = [_route(element, path) for element in parse_xml(text, str(path), "routes").iter("route")]
    if not routes:
        raise InputError(f"{path}: has no <route>")
    return routes


def _route(element: Element, path: Path) -> FileRoute:
    name = text_of(element, "id", str(path))
    place = f"{path}: route {name}"
    old_style = list(element.iter("waypoint"))  # the Leaderboard's parsers look at any depth
    waypoints = tuple(_waypoint(child, place) for child in old_style or element.findall(".//waypoints//position"))
    if len(waypoints) < 2:
        raise InputError(f"{place}: it has {len(waypoints)} waypoints, and needs two")
    weathers = tuple(_weather(child, place) for child in element.iter("weather")) or (
        WeatherAt(weather=DEFAULT_WEATHER),
    )
    triggers, hazards, replays = [], [], set(element.iterfind(f"scenarios/{EXTRAS}"))
    for child in element.iterfind(".//scenarios//*"):
        if child.tag != "scenario":
            hazards += [child.attrib] * (child in replays)
            continue
        kind, trigger = text_of(child, "type", place), child.find("trigger_point")
        if trigger is None:
            raise InputError(f"{place}: a <scenario> of type {kind} has no <trigger_point>")
        if (exact := child.find(EXTRAS)) is not None:
            hazards.append(exact.attrib)
        else:
            triggers.append((kind, _waypoint(trigger, place)))
    town, seed = text_of(element, "town", place), zlib.crc32(name.encode())  # each route has its own traffic
    values: dict[str, Any] = {"name": name, "seed": seed}
    if (extras := element.find(EXTRAS)) is not None:
        traffic = dict(extras.attrib)
        values = {key: traffic.pop(key, usual) for key, usual in values.items()} | {"traffic": traffic}
    with reading(place):
        parts = {"town": town, "waypoints": waypoints, "weathers": weathers, "hazards": hazards}
        return FileRoute(Scenario.model_validate(values | parts), triggers, bool(old_style), extras is not None)


def _radians(degrees: float) -> float:
    """An angle of a few decimals comes back from degrees as it was."""
    angle = math.radians(degrees)
    return round(angle, 6) if math.isclose(angle, round(angle, 6), rel_tol=1e-15) else angle


def _waypoint(element: Element, place: str) -> Waypoint:
    x, y, z = number_of(element, "x", place), number_of(element, "y", place), number_of(element, "z", place, 0.0)
    yaw = _radians(-number_of(element, "yaw", place)) if "yaw" in element.attrib else None
    return Waypoint(x=x, y=-y, z=z, yaw=yaw)


def _share(percent: float) -> float:
    return min(max(round(percent / 100, 12), 0.0), 1.0)


def weather_of(parameter: Callable[[str], float]) -> Weather:
    """From CARLA's weather parameters, by name."""
    return Weather(
        cloudiness=_share(parameter("cloudiness")),
        rain=_share(parameter("precipitation")),
        puddles=_share(parameter("precipitation_deposits")),
        fog=_share(parameter("fog_density")),
        fog_distance=max(parameter("fog_distance"), 0.0),
        sun_altitude=_radians(parameter("sun_altitude_angle")),
        sun_azimuth=-_radians(parameter("sun_azimuth_angle")),
    )


def weather_parameters(weather: Weather) -> dict[str, float]:
    """The inverse of `weather_of`."""
    return {
        "cloudiness": 100 * weather.cloudiness,
        "precipitation": 100 * weather.rain,
        "precipitation_deposits": 100 * weather.puddles,
        "sun_azimuth_angle": -math.degrees(weather.sun_azimuth),
        "sun_altitude_angle": math.degrees(weather.sun_altitude),
        "fog_density": 100 * weather.fog,
        "fog_distance": weather.fog_distance,
    }


def _weather(element: Element, place: str) -> WeatherAt:
    def parameter(name: str) -> float:
        return number_of(element, name, place, 0.0)

    return WeatherAt(progress=_share(parameter("route_percentage")), weather=weather_of(parameter))


def with_stand_ins(listed: FileRoute, town: Town, way: LaneRoute) -> Scenario:
    """Stage what has a stand-in and room on the route, and list the rest as unstaged."""
    hazards: list[Hazard] = list(listed.scenario.hazards)
    unstaged, route = [], way.route
    for kind, point in listed.triggers:
        distances = np.hypot(route.points[:, 0] - point.x, route.points[:, 1] - point.y)
        if point.yaw is not None:
            distances[abs(wrap_angle(route.yaw - point.yaw)) > math.pi / 4] = math.inf
        hazard = None
        if kind in HAZARD_OF and distances.min() < TRIGGER_RADIUS:
            at = float(distances.argmin() * SPACING)
            hazard = place_hazard(HAZARD_OF[kind], at, hazards, town, way, np.random.default_rng(len(hazards)))
        if hazard:
            hazards.append(hazard)
        else:
            unstaged.append(kind)
    return listed.scenario.model_copy(update={"hazards": tuple(hazards), "unstaged": tuple(unstaged)})
