"""The expert in narrow lanes and sharp corners, as maps from SUMO have them."""

import math

import pytest

from drivewm import InputError
from drivewm.core.hazards import Obstacle
from drivewm.core.scenario import Scenario, Traffic, Waypoint
from drivewm.sim.episode import run_episode
from drivewm.sim.expert import Expert
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import EmbeddedSimulator

SIDE, CORNER, WIDTH = 60.0, 3.2, 3.2


def road(name, start, heading, length, shape="<line/>", links="", junction=-1, sides=(1, -1), width=WIDTH):
    """Each lane leads to the lane of the same id on the next road, or in a turnaround to the opposite one."""
    lanes = "".join(
        f'<{side}><lane id="{lane}" type="driving"><width sOffset="0" a="{width}"/>'
        f'<link><predecessor id="{lane}"/><successor id="{lane if len(sides) == 2 else -lane}"/></link>'
        f"</lane></{side}>"
        for side, lane in (("left", 1), ("right", -1))
        if lane in sides
    )
    return (
        f'<road id="{name}" length="{length}" junction="{junction}"><link>{links}</link><planView>'
        f'<geometry s="0" x="{start.real}" y="{start.imag}" hdg="{heading}" length="{length}">{shape}</geometry>'
        f'</planView><lanes><laneSection s="0">{lanes}</laneSection></lanes></road>'
    )


def link(tag, kind, name, contact="start"):
    return f'<{tag} elementType="{kind}" elementId="{name}" contactPoint="{contact}"/>'


def block():
    """Four two-way streets round a square, with a turnaround on the spot at the end of the first."""
    parts, start = [], complex(CORNER, 0)
    for n in range(4):
        heading, length, after = n * math.pi / 2, SIDE - 2 * CORNER, (n + 1) % 4
        end = start + length * 1j**n
        ends = link("predecessor", "junction", (n - 1) % 4) + link("successor", "junction", n)
        parts.append(road(f"street{n}", start, heading, length, links=ends))
        arc, behind = f'<arc curvature="{1 / CORNER}"/>', link("predecessor", "road", f"street{n}", "end")
        ahead = link("successor", "road", f"street{after}")
        parts.append(road(f"corner{n}", end, heading, CORNER * math.pi / 2, arc, behind + ahead, n))
        if n == 0:
            back = behind + link("successor", "road", "street0", "end")
            half_turn = (0, math.pi * WIDTH / 2, f'<arc curvature="{2 / WIDTH}"/>')
            parts.append(road("back", end - 0.5j * WIDTH, *half_turn, back, n, sides=(-1,), width=0.01))
        parts.append(f'<junction id="{n}"/>')
        start = end + CORNER * (1 + 1j) * 1j**n
    return "".join(parts)


def score(folder, roads, waypoints, **more):
    (folder / "Tight.xodr").write_text(f"<OpenDRIVE>{roads}</OpenDRIVE>")
    points = [Waypoint(x=x, y=y) for x, y in waypoints]
    scenario = Scenario(name="tight", town="Tight", waypoints=points, **more)
    town = load_town("Tight", folder)
    episode = run_episode(EmbeddedSimulator(folder), Expert, scenario, town, RULES["bench2drive"])
    return episode.record.scores.score_composed


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "lap", [[(20, -1.6), (30, 61.6), (-1.6, 30)], [(1.6, 20), (58.4, 30), (30, 1.6)]], ids=["outer", "inner"]
)
def test_sharp_corners_are_shared_with_oncoming_traffic(lap, seed, tmp_path):
    assert score(tmp_path, block(), lap, traffic=Traffic(vehicles=16), seed=seed) == 100


def test_no_route_takes_a_turnaround_on_the_spot(tmp_path):
    (tmp_path / "Tight.xodr").write_text(f"<OpenDRIVE>{block()}</OpenDRIVE>")
    town = load_town("Tight", tmp_path)
    assert any(key.road == "back" and strip.successors for key, strip in town.strips.items())
    with pytest.raises(InputError, match="no lane leads to waypoint 2"):
        plan_route(town, [Waypoint(x=30, y=-1.6), Waypoint(x=30, y=1.6)], "route")


@pytest.mark.parametrize(
    ("width", "thing", "offset"),
    [(2.5, "barrier", 0), (2.5, "truck", 0.5), (2.3, "car", 0), (2.75, "barrier", 0.5)],
)
def test_an_obstacle_is_passed_in_narrow_lanes(width, thing, offset, tmp_path):
    street, line = road("street", 0j, 0, 120, width=width), [(5, -width / 2), (100, -width / 2)]
    hazards = [Obstacle(at=45, object=thing, offset=offset)]
    assert score(tmp_path, street, line, hazards=hazards, traffic=Traffic(vehicles=0)) == 100
