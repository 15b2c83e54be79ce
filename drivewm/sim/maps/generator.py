"""Generated towns, written as OpenDRIVE."""

import math
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from drivewm.sim.maps.layout import (
    LANE_WIDTH,
    PARKING_WIDTH,
    PAVEMENT_WIDTH,
    Arm,
    Junction,
    Piece,
    Street,
    fillet,
    join_poses,
    plan_town,
)
from drivewm.sim.maps.roads import LIGHT, STOP

GEO_REFERENCE = "+proj=tmerc +lat_0=0 +lon_0=0 +k=1 +x_0=0 +y_0=0 +datum=WGS84 +units=m +no_defs"
WIDTHS = {"driving": LANE_WIDTH, "parking": PARKING_WIDTH, "shoulder": PARKING_WIDTH, "sidewalk": PAVEMENT_WIDTH}


def generate_town(seed: int) -> str:
    streets, junctions = plan_town(seed)
    root = Element("OpenDRIVE")
    header = _add(root, "header", revMajor=1, revMinor=4, name=f"gen-{seed}", vendor="drivewm")
    _add(header, "geoReference").text = GEO_REFERENCE
    roads = {street.id: _street(root, street) for street in streets}
    # The standard wants all roads first, then all controllers, then all junctions.
    controllers, elements = Element("controllers"), Element("junctions")
    for junction in junctions:
        element = _add(elements, "junction", id=junction.id, name="")
        for number, movement in enumerate(_movements(junction)):
            _connector(root, element, junction.id * 100 + number, *movement)
        _signals(junction, roads, element, controllers)
    root.extend([*controllers, *elements])
    indent(root)
    return tostring(root, encoding="unicode")


def _add(parent: Element, tag: str, **attributes: Any) -> Element:
    text = {
        key: str(round(value, 6) + 0.0 if isinstance(value, float) else value) for key, value in attributes.items()
    }
    return SubElement(parent, tag, text)


def _road(
    root: Element, number: int, junction: object, links: list[dict], pieces: list[Piece], kmh: int
) -> Element:
    road = _add(root, "road", name="", length=sum(piece[2] for piece in pieces), id=number, junction=junction)
    link = _add(road, "link")
    for tag, attributes in zip(("predecessor", "successor"), links):
        _add(link, tag, **attributes)
    _add(_add(road, "type", s=0, type="town"), "speed", max=kmh, unit="km/h")
    view, s = _add(road, "planView"), 0.0
    for start, heading, length, curvature in pieces:
        geometry = _add(view, "geometry", s=s, x=start.real, y=start.imag, hdg=heading, length=length)
        _add(geometry, "arc", curvature=f"{curvature:.9f}") if abs(curvature) > 1e-8 else _add(geometry, "line")
        s += length
    _add(_add(road, "lanes"), "laneSection", s=0)
    _add(road, "objects")
    _add(road, "signals")
    return road


def _part(road: Element, tag: str) -> Element:
    return next(road.iter(tag))


def _lane(side: Element, number: int, kind: str, mark: str = "none", links: tuple[int, ...] = ()) -> None:
    lane = _add(side, "lane", id=number, type=kind, level="false")
    link = _add(lane, "link")
    for tag, other in zip(("predecessor", "successor"), links):
        _add(link, tag, id=other)
    if number:
        _add(lane, "width", sOffset=0, a=WIDTHS[kind], b=0, c=0, d=0)
    _add(
        lane,
        "roadMark",
        sOffset=0,
        type=mark,
        weight="standard",
        color="white" if number else "yellow",
        width=0.15,
    )


def _street(root: Element, street: Street) -> Element:
    links = [{"elementType": "junction", "elementId": junction} for junction in street.junctions]
    road = _road(root, street.id, -1, links, fillet(street.corners, 35.0), street.speed_kmh)
    section = _part(road, "laneSection")
    outward = [("driving", "broken")] * (street.lanes - 1) + [
        ("driving", "solid"),
        ("parking", "none"),
        ("sidewalk", "none"),
    ]
    left, centre, right = (_add(section, side) for side in ("left", "center", "right"))
    _lane(centre, 0, "none", "solid solid" if street.lanes > 1 else "broken")
    for number, (kind, mark) in enumerate(outward, 1):
        _lane(left, number, kind, mark)
        _lane(right, -number, kind, mark)
    left[:] = left[::-1]
    return road


def _movements(junction: Junction) -> Iterator[tuple[Arm, int, Arm, int, bool]]:
    """From which arm and lane to which, counting lanes from the middle, and whether the kerb runs alongside."""
    arms = junction.arms
    for index, source in enumerate(arms):
        for step in range(1, len(arms)):
            target = arms[(index + step) % len(arms)]
            bend = (target.outward / -source.outward).imag
            if abs(bend) < 0.6:
                pairs = [(lane, lane) for lane in range(1, source.street.lanes + 1)]
            else:
                pairs = [(1, 1) if bend > 0 else (source.street.lanes, target.street.lanes)]
            for leaves, enters in pairs:
                yield source, leaves, target, enters, step == 1 and leaves == source.street.lanes


def _connector(
    root: Element, junction: Element, number: int, source: Arm, leaves: int, target: Arm, enters: int, kerb: bool
) -> None:
    start = source.mouth + 1j * source.outward * LANE_WIDTH * (leaves - 1)
    end = target.mouth - 1j * target.outward * LANE_WIDTH * (enters - 1)
    links = [
        {"elementType": "road", "elementId": arm.street.id, "contactPoint": arm.contact}
        for arm in (source, target)
    ]
    pieces = join_poses(start, -source.outward, end, target.outward)
    road = _road(
        root, number, junction.get("id"), links, pieces, min(source.street.speed_kmh, target.street.speed_kmh)
    )
    centre, right = (_add(_part(road, "laneSection"), side) for side in ("center", "right"))
    _lane(centre, 0, "none")
    connection = _add(
        junction,
        "connection",
        id=len(junction),
        incomingRoad=source.street.id,
        connectingRoad=number,
        contactPoint="start",
    )
    inbound, outbound = (1 if source.contact == "start" else -1), (-1 if target.contact == "start" else 1)
    for extra, kind in enumerate(["driving", "shoulder", "sidewalk"] if kerb else ["driving"]):
        _lane(right, -1 - extra, kind, links=(inbound * (leaves + extra), outbound * (enters + extra)))
        _add(connection, "laneLink", **{"from": inbound * (leaves + extra), "to": -1 - extra})
    if kerb:
        _crosswalk(_part(road, "objects"), number, source.street.lanes, leaves)


def _crosswalk(objects: Element, number: int, lanes: int, beside: int) -> None:
    """Across the whole arm, just past the stop line."""
    half, place = lanes * LANE_WIDTH + PARKING_WIDTH, {"s": 0, "t": LANE_WIDTH * (beside - 1), "zOffset": 0}
    size = {"hdg": math.pi / 2, "length": 2 * half, "width": 2.6, "orientation": "+"}
    outline = _add(_add(objects, "object", id=number, name="", type="crosswalk", **place, **size), "outline")
    for u, v in ((half, -0.8), (half, -3.4), (-half, -3.4), (-half, -0.8), (half, -0.8)):
        _add(outline, "cornerLocal", u=u, v=v, z=0)


def _signals(junction: Junction, roads: dict[int, Element], element: Element, controllers: Element) -> None:
    """Arms that face each other share a green light. Stop signs stand on the side streets."""
    through = next(
        arm for arm in junction.arms if any((arm.outward / o.outward).real < -0.8 for o in junction.arms)
    )
    phases = []
    for phase in range(2 if junction.control == "lights" else 0):
        phases.append(_add(controllers, "controller", id=junction.id * 10 + phase, name="", sequence=phase))
        _add(element, "controller", id=junction.id * 10 + phase, type=0, sequence=phase)
    for number, arm in enumerate(junction.arms):
        side_street = abs((arm.outward / through.outward).real) < 0.8
        if not phases and not (junction.control == "stop" and side_street):
            continue
        road, side, name = roads[arm.street.id], 1 if arm.contact == "start" else -1, junction.id * 10 + number
        signal = _add(
            _part(road, "signals"),
            "signal",
            id=name,
            name="",
            s=0.1 if side > 0 else float(road.attrib["length"]) - 0.1,
            t=side * (arm.street.lanes * LANE_WIDTH + PARKING_WIDTH + 0.5),
            zOffset=2.5,
            orientation="-" if side > 0 else "+",
            dynamic="yes" if phases else "no",
            country="OpenDRIVE",
            type=LIGHT if phases else STOP,
            subtype=-1,
        )
        first, last = sorted((side, side * arm.street.lanes))
        _add(signal, "validity", fromLane=first, toLane=last)
        if phases:
            _add(phases[side_street], "control", signalId=name, type="")
