"""Parsing and checking OpenDRIVE."""

from xml.etree.ElementTree import Element

import numpy as np

from drivewm.core.errors import InputError
from drivewm.core.geometry import Array
from drivewm.core.progress import say
from drivewm.core.xml import number_of, parse_xml, text_of
from drivewm.sim.maps.curves import PARAMETERS, Geometry
from drivewm.sim.maps.roads import (
    LIGHT,
    SPEED_LIMIT,
    STOP,
    YIELD,
    Connection,
    Lane,
    Link,
    Mark,
    Road,
    RoadMap,
    Section,
    Signal,
)

MAX_LANE_KM = 5000
STEEPEST = 1e60  # real maps have pieces of a nanometre, with coefficients to match
SPEED_UNITS = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704}
# Other types that hold traffic just as ours do: lights with two lamps or with arrows, and America's signs.
# The standard's catalogue writes its numbers with points, as in 1.000.001.
SIGNAL_TYPES = {**dict.fromkeys((LIGHT, "1000009", "1000010", "1000011"), LIGHT), "R1-1": STOP, "R1-2": YIELD}
ENDS = {"predecessor": "start", "successor": "end"}


def parse_opendrive(text: str | bytes, source: str) -> RoadMap:
    root = parse_xml(text, source, "OpenDRIVE")
    signals = {signal.get("id", ""): signal for signal in root.iterfind("road/signals/signal")}
    roads: dict[str, Road] = {}
    for element in root.iterfind("road"):
        road = _road(element, source, signals)
        if roads.setdefault(road.id, road) is not road:
            raise InputError(f"{source}: two roads have the id {road.id}")
    if not roads:
        raise InputError(f"{source}: has no <road>")
    lane_km = sum((s.end - s.start) * len(s.lanes) for road in roads.values() for s in road.sections) / 1000
    if lane_km > MAX_LANE_KM:
        raise InputError(f"{source}: {lane_km:.0f} km of lanes, and the limit is {MAX_LANE_KM}")

    junctions: dict[str, list[Connection]] = {}
    for element in root.iterfind("junction"):
        name = text_of(element, "id", source)
        place = f"{source}: junction {name}"
        junctions.setdefault(name, []).extend(
            _connection(child, place) for child in element.iterfind("connection")
        )
    if loose := _cut_loose_ends(roads, junctions):
        more = f", like {len(loose) - 1} more" * (len(loose) > 1)
        say(f"{source}: {loose[0]}, which does not exist; that is a dead end{more}")
    controllers = {
        control.get("signalId", ""): controller.get("id", "")
        for controller in root.findall("controller")[::-1]
        for control in controller.iterfind("control")
    }
    return RoadMap(roads, junctions, controllers)


def _cut_loose_ends(roads: dict[str, Road], junctions: dict[str, list[Connection]]) -> list[str]:
    """Remove and describe the links to what the file lacks, as a map that was cut from a larger one has."""
    loose = []
    for road in roads.values():
        for end, link in list(road.links.items()):
            if link.target not in (roads if link.kind == "road" else junctions):
                loose.append(f"road {road.id} links to {link.kind} {link.target}")
                del road.links[end]
    for name, connections in junctions.items():
        ends = (road for each in connections for road in (each.incoming, each.connecting))
        loose += [f"junction {name} links to road {road}" for road in ends if road not in roads]
        connections[:] = [each for each in connections if each.incoming in roads and each.connecting in roads]
    return loose


def _road(element: Element, source: str, signals: dict[str, Element]) -> Road:
    name = text_of(element, "id", source)
    place = f"{source}: road {name}"
    length = number_of(element, "length", place)
    geometries = [_geometry(child, place) for child in element.iterfind("planView/geometry")]
    geometries = sorted((piece for piece in geometries if piece.length > 0), key=lambda piece: piece.s)
    if not geometries:
        raise InputError(f"{place}: <planView> has no <geometry> with a length")
    if length <= 0:
        raise InputError(f"{place}: its length is not positive")
    children = sorted(element.iterfind("lanes/laneSection"), key=lambda child: number_of(child, "s", place))
    if not children:
        raise InputError(f"{place}: <lanes> has no <laneSection>")
    bounds = np.clip([*(number_of(child, "s", place) for child in children), length], 0, length).tolist()
    junction = element.get("junction", "-1")
    return Road(
        id=name,
        junction=None if junction in ("-1", "") else junction,
        length=length,
        left_handed=element.get("rule", "RHT").upper() == "LHT",
        geometries=geometries,
        elevation=_cubics(element, "elevationProfile/elevation", place),
        lane_offset=_cubics(element, "lanes/laneOffset", place),
        sections=[_section(child, start, end, place) for child, start, end in zip(children, bounds, bounds[1:])],
        links={ENDS[link.tag]: _link(link, place) for link in element.iterfind("link/*") if link.tag in ENDS},
        speeds=[
            (number_of(kind, "s", place), limit)
            for kind in element.iterfind("type")
            for speed in kind.iterfind("speed")
            if (limit := _speed(speed, "max", "m/s", place))
        ],
        signals=_signals(element, place, signals),
        crosswalks=[_crosswalk(child, place) for child in element.iterfind("objects/object[@type='crosswalk']")],
    )


def _link(element: Element, place: str) -> Link:
    return Link(element.get("elementType", "road"), text_of(element, "elementId", place), _contact(element, place))


def _contact(element: Element, place: str) -> str:
    contact = element.get("contactPoint", "start").lower()
    if contact not in ("start", "end"):
        raise InputError(f"{place}: <{element.tag}> has contactPoint={contact!r}, which is neither start nor end")
    return contact


def _geometry(element: Element, place: str) -> Geometry:
    shape = next((child for child in element if child.tag in PARAMETERS), None)
    if shape is None:
        raise InputError(f"{place}: a <geometry> holds none of {', '.join(PARAMETERS)}")
    s, x, y, heading, length = (number_of(element, name, place) for name in ("s", "x", "y", "hdg", "length"))
    parameters = tuple(number_of(shape, name, place, largest=STEEPEST) for name in PARAMETERS[shape.tag])
    return Geometry(s, x, y, heading, length, shape.tag, parameters, shape.get("pRange") != "arcLength")


def _cubics(parent: Element, path: str, place: str, key: str = "s", origin: float = 0.0) -> Array:
    rows = [
        [origin + number_of(child, key, place), *(number_of(child, name, place, 0.0, STEEPEST) for name in "abcd")]
        for child in parent.iterfind(path)
    ]
    return np.array(sorted(rows, key=lambda row: row[0])).reshape(-1, 5)


def _speed(element: Element, name: str, default_unit: str, place: str) -> float:
    """In m/s; zero where the file says that there is no limit."""
    if element.get(name, "undefined") in ("no limit", "undefined"):
        return 0.0
    unit = element.get("unit") or default_unit
    if unit not in SPEED_UNITS:
        raise InputError(f"{place}: <{element.tag}> has unit={unit!r}; expected {', '.join(SPEED_UNITS)}")
    return max(number_of(element, name, place), 0.0) * SPEED_UNITS[unit]


def _section(element: Element, start: float, end: float, road: str) -> Section:
    lanes = {}
    for lane in element.iterfind("*/lane"):
        number = int(number_of(lane, "id", road))
        place = f"{road}, lane {number}"
        if number in lanes:
            raise InputError(f"{place}: is given twice in one <laneSection>")
        lanes[number] = Lane(
            type=lane.get("type", "none").lower(),
            widths=_cubics(lane, "width", place, "sOffset", start),
            borders=_cubics(lane, "border", place, "sOffset", start),
            marks=[
                Mark(start + number_of(mark, "sOffset", place, 0.0), mark.get("type", ""), mark.get("color", ""))
                for mark in lane.iterfind("roadMark")
            ],
            speeds=[
                (start + number_of(speed, "sOffset", place, 0.0), limit)
                for speed in lane.iterfind("speed")
                if (limit := _speed(speed, "max", "m/s", place))
            ],
            links={
                side: [int(number_of(link, "id", place)) for link in lane.iterfind(f"link/{tag}")]
                for tag, side in ENDS.items()
            },
        )
    return Section(start, end, lanes)


def _signals(road: Element, place: str, definitions: dict[str, Element]) -> list[Signal]:
    signals = []
    for element in (*road.iterfind("signals/signal"), *road.iterfind("signals/signalReference")):
        name = element.get("id", "")
        definition = element if element.tag == "signal" else definitions.get(name)
        if definition is None:
            raise InputError(f"{place}: <signalReference> names signal {name}, which does not exist")
        kind = definition.get("type", "").strip()
        kind = SIGNAL_TYPES.get(kind.replace(".", "").upper(), kind)
        lanes = [
            (int(number_of(validity, "fromLane", place)), int(number_of(validity, "toLane", place)))
            for validity in element.iterfind("validity")
        ]
        speed = _speed(definition, "value", "km/h", place) if kind == SPEED_LIMIT else 0.0
        signals.append(
            Signal(name, kind, number_of(element, "s", place), element.get("orientation", ""), lanes, speed)
        )
    for element in road.iterfind("objects/object"):  # CARLA's speed signs are objects named Speed_<km/h>
        prefix, _, value = element.get("name", "").partition("_")
        if prefix == "Speed" and value.isdecimal():
            facing = "+" if number_of(element, "t", place) < 0 else "-"
            signals.append(Signal("", SPEED_LIMIT, number_of(element, "s", place), facing, [], float(value) / 3.6))
    return signals


def _crosswalk(element: Element, place: str) -> tuple[float, float, float, Array]:
    corners = np.array(
        [[number_of(corner, axis, place) for axis in "uv"] for corner in element.iter("cornerLocal")]
    )
    if len(corners) < 3:
        size = [number_of(element, name, place, 0.0) / 2 for name in ("length", "width")]
        corners = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * size
    return (
        number_of(element, "s", place),
        number_of(element, "t", place),
        number_of(element, "hdg", place, 0.0),
        corners,
    )


def _connection(element: Element, place: str) -> Connection:
    incoming = text_of(element, "incomingRoad", place)
    connecting = element.get("linkedRoad") or text_of(element, "connectingRoad", place)
    lanes = [
        (int(number_of(link, "from", place)), int(number_of(link, "to", place)))
        for link in element.iter("laneLink")
    ]
    return Connection(incoming, connecting, _contact(element, place), lanes)
