import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid
from scipy.sparse.csgraph import connected_components

from drivewm import InputError
from drivewm.core.geometry import arc_lengths, interpolate
from drivewm.core.scenario import Waypoint
from drivewm.sim.maps import network, routing
from drivewm.sim.maps.curves import Geometry
from drivewm.sim.maps.generator import generate_town
from drivewm.sim.maps.lanes import LaneKey
from drivewm.sim.maps.town import Town, load_town

MAPS = [
    "Town01",
    "Town02",
    "Town03",
    "Town10HD",
    "esmini_fabriksgatan_traffic_lights",
    "esmini_multi_intersections",
]

ROAD = """<OpenDRIVE><road id="7" length="100" junction="-1" rule="{rule}">
  <type s="0" type="town"><speed max="25" unit="mph"/></type>
  <planView><geometry s="0" x="0" y="0" hdg="0" length="100"><line/></geometry></planView>
  <elevationProfile><elevation s="0" a="1" b="0.02" c="0" d="0"/></elevationProfile>
  <lanes><laneOffset s="0" a="1" b="0" c="0" d="0"/><laneSection s="0">
    <left><lane id="1" type="driving"><border sOffset="0" a="5" b="0" c="0" d="0"/></lane></left>
    <center><lane id="0" type="none"/></center>
    <right><lane id="-1" type="driving"><width sOffset="0" a="3" b="0" c="0" d="0"/></lane></right>
  </laneSection></lanes>
  <signals><signal id="1" s="40" t="-4" type="274" value="72" unit="km/h" orientation="+"/>
    <signal id="2" s="60" t="-4" type="206" orientation="+"/></signals>
</road></OpenDRIVE>"""


def town_of(text):
    return Town("mine", text.encode(), "mine.xodr")


@pytest.mark.parametrize("name", [*MAPS, "gen-1", "gen-1234"])
@pytest.mark.needs("carla")
def test_lane_centres_agree_with_carla(name, request):
    import carla

    town = load_town(name, None if name.startswith("gen") else request.getfixturevalue("real_data") / "maps")
    errors = []
    for waypoint in carla.Map(name, town.opendrive).generate_waypoints(1.7):
        strip = town.strips[LaneKey(str(waypoint.road_id), waypoint.section_id, waypoint.lane_id)]
        order, place = slice(None, None, 1 if strip.forward else -1), waypoint.transform.location
        ours = interpolate(np.array([waypoint.s]), strip.road_s[order], strip.centre[order])[0]
        errors.append(np.linalg.norm(ours - (place.x, -place.y, place.z)))
    assert len(errors) > 500
    assert np.percentile(errors, 99) < 0.02


@pytest.mark.parametrize("name", MAPS[:4])
@pytest.mark.needs("carla")
def test_links_agree_with_carla(name, real_data):
    import carla

    town = load_town(name, real_data / "maps")
    pairs = carla.Map(name, town.opendrive).get_topology()
    theirs = {tuple((str(w.road_id), w.section_id, w.lane_id) for w in pair) for pair in pairs}
    ours = {(key, after) for key, strip in town.strips.items() if strip.driving for after in strip.successors}
    assert {pair for pair in theirs if town.strips[pair[1]].driving and pair[0] != pair[1]} <= ours


@given(st.floats(-0.1, 0.1), st.floats(-0.1, 0.1), st.floats(1, 60))
def test_a_spiral_is_the_integral_of_its_heading(start, end, length):
    s = np.linspace(0, length, 4000)
    heading = 0.3 + start * s + (end - start) * s**2 / (2 * length)
    position, turn = Geometry(0, 5, 6, 0.3, length, "spiral", (start, end)).at(s)
    assert np.allclose(position, 5 + 6j + cumulative_trapezoid(np.exp(1j * heading), s, initial=0), atol=1e-3)
    assert np.allclose(turn, heading)


@given(st.floats(-0.02, 0.02), st.floats(-3e-4, 3e-4))
def test_cubics_are_walked_by_arc_length(c, d):
    s = np.linspace(0, 30, 300)
    position, _ = Geometry(0, 0, 0, 0, 30, "poly3", (0, 0, c, d)).at(s)
    assert np.allclose(position.imag, c * position.real**2 + d * position.real**3)
    assert np.allclose(arc_lengths(np.stack([position.real, position.imag], 1)), s, atol=1e-3)
    end = position[-1].real
    same, _ = Geometry(
        0, 0, 0, 0, 30, "paramPoly3", (0, end, 0, 0, 0, 0, c * end**2, d * end**3), normalised=True
    ).at(s)
    assert np.allclose(same, position, atol=1e-3)


def test_offsets_borders_elevation_limits_and_signs():
    town = town_of(ROAD.format(rule="RHT"))
    right, left = (town.strips[LaneKey("7", 0, lane)] for lane in (-1, 1))
    assert np.allclose(
        [right.centre[0], right.centre[-1], left.centre[0]], [(0, -0.5, 1), (100, -0.5, 3), (100, 3, 3)]
    )
    assert np.allclose([right.speed_limit[0], right.speed_limit[-1], left.speed_limit.max()], [11.176, 20, 11.176])
    (gated,) = town.network.lanes[town.network.lanes["gated"]]
    assert (gated["control"], gated["gate_s"]) == (network.STOP_SIGN, pytest.approx(60))
    assert not town_of(ROAD.format(rule="LHT")).strips[right.key].forward


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        ("<geometry.*</geometry>", "", "road 7: <planView> has no <geometry>"),
        ("(?s)<laneSection.*</laneSection>", "", "road 7: <lanes> has no <laneSection>"),
        ('<lane id="1"', '<lane id="-1"', "road 7, lane -1: is given twice"),
        ('hdg="0"', 'hdg="NaN"', "road 7: <geometry> has hdg='NaN'"),
        ('a="3"', 'a="3,5"', "road 7, lane -1: <width> has a='3,5'"),
        ('a="3" b="0"', 'a="3" b="1e50"', "road 7, lane -1: it jumps"),
        ("<line/>", "<wiggle/>", "road 7: a <geometry> holds none of"),
        ('length="100" j', 'length="9000000" j', "the limit is 5000"),
        ("driving", "sidewalk", "no driving lane"),
        ("</road>", "", "mismatched tag"),
    ],
)
def test_a_broken_map_gets_one_line(pattern, replacement, cause):
    with pytest.raises(InputError, match=f"^mine.xodr: .*{cause}"):
        town_of(re.sub(pattern, replacement, ROAD.format(rule="RHT")))


@settings(max_examples=300)
@given(st.data())
def test_a_changed_attribute_loads_or_is_refused(data):
    text = ROAD.format(rule="RHT")
    start, end = data.draw(st.sampled_from([match.span(1) for match in re.finditer('="([^"]*)"', text)]))
    value = data.draw(st.sampled_from(["", "0", "-1", "1e-12", "9999", "1e30", "inf", "x"]))
    try:
        points = town_of(text[:start] + value + text[end:]).network.points
    except InputError as error:
        assert str(error).startswith("mine.xodr") and "\n" not in str(error)
    else:
        assert all(np.isfinite(points[name]).all() for name in points.dtype.names)


@settings(max_examples=8)
@given(st.integers(0, 10**9 - 1))
def test_in_a_generated_town_every_lane_leads_to_every_other(seed):
    town = load_town(f"gen-{seed}")
    assert town.opendrive == generate_town(seed)
    _, component = connected_components(routing._graph(town), connection="strong")
    lanes, points = town.network[:2]
    middles = (lanes["first"] + lanes["count"] // 2)[lanes["kind"] == network.DRIVING]
    assert len(set(component[middles])) == 1
    for lane in np.flatnonzero(lanes["kind"] == network.DRIVING):
        ends = network.xy(points[lanes["first"][network.successors_of(town.network, lane)]])
        assert np.allclose(ends, network.xy(network.points_of(town.network, lane)[-1]), atol=0.01)


def test_routes_that_cannot_be_driven_are_refused():
    town = town_of(ROAD.format(rule="RHT"))
    with pytest.raises(InputError, match="route 3: waypoint 2 is 47 m off the road"):
        routing.plan_route(town, [Waypoint(x=10, y=-0.5), Waypoint(x=50, y=50)], "route 3")
    with pytest.raises(InputError, match="no lane leads to waypoint 2"):
        routing.plan_route(town, [Waypoint(x=50, y=-0.5), Waypoint(x=10, y=-0.5)], "route 3")


@given(st.floats(3, 39))
def test_a_waypoint_off_the_road_moves_to_the_nearest_lane(offset):
    town, astray = town_of(ROAD.format(rule="RHT")), Waypoint(x=80, y=-0.5 - offset)
    route = routing.plan_route(town, [Waypoint(x=10, y=-0.5), astray], "route").route
    assert route.points[-1, :2] == pytest.approx((80, -0.5), abs=1)


def test_a_route_that_is_mostly_off_the_road_is_for_another_map():
    waypoints = [Waypoint(x=10, y=-0.5), Waypoint(x=40, y=-13), Waypoint(x=80, y=-15.5)]
    with pytest.raises(InputError, match="waypoint 3 is 15 m off the road"):
        routing.plan_route(town_of(ROAD.format(rule="RHT")), waypoints, "route")


@pytest.mark.parametrize(
    ("kind", "junction", "cause"),
    [
        ("road", "", "road 7 links to road 9"),
        ("junction", "", "road 7 links to junction 9"),
        ("junction", '<junction id="9"><connection incomingRoad="7" connectingRoad="8"/></junction>', "to road 8"),
    ],
)
def test_a_link_out_of_the_map_is_a_dead_end(kind, junction, cause, capsys):
    link = f'<link><successor elementType="{kind}" elementId="9"/></link><type '
    lanes = town_of(
        ROAD.format(rule="RHT").replace("<type ", link).replace("</road>", f"</road>{junction}")
    ).network.lanes
    assert lanes["length"].sum() == pytest.approx(200) and not lanes["successor_count"].any()
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "control"),
    [
        *((kind, network.TRAFFIC_LIGHT) for kind in ("1000009", "1000010", "1000011", "1.000.001")),
        ("R1-1", network.STOP_SIGN),
        ("1000002", network.FREE),  # for pedestrians
    ],
)
def test_signals_hold_traffic_by_their_type(kind, control):
    assert town_of(ROAD.format(rule="RHT").replace('"206"', f'"{kind}"')).network.lanes["control"].max() == control


@pytest.mark.parametrize("controlled", [True, False])
def test_crossing_streets_never_have_green_together(controlled):
    """SUMO puts all lights of a junction under one controller, and other maps put them under none."""
    text = generate_town(2)
    usual = town_of(text).network
    everyone = "".join(f'<control signalId="{name.decode()}"/>' for name in usual.lights["signal"])
    controller = f'<controller id="all">{everyone}</controller>' * controlled
    text = re.sub(r"(?s)<controller[^>]*[^/]>.*?</controller>", "", text)
    lanes, points, _, lights, _ = town_of(text.replace("</OpenDRIVE>", f"{controller}</OpenDRIVE>")).network
    lit = lanes[lanes["light"] != network.NONE]
    turns, yaw = lights[["group", "phase"]][lit["light"]], points["yaw"][lit["first"]]
    alignment = np.cos(yaw - yaw[:, None])[turns == turns[:, None]]
    assert len(lit) > 20 and abs(alignment).min() > 0.8 and (alignment.min() < 0) == controlled
