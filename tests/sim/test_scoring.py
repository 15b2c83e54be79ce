import json
import math

import numpy as np
import pytest

import drivewm
from drivewm import Control, InputError, Rig, load_routes
from drivewm.core.driving import EGO_CENTRE, Contact, Observation, Tick
from drivewm.core.geometry import pose
from drivewm.core.scenario import Waypoint
from drivewm.evaluation.suites import suite_hash
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import Town, load_town
from drivewm.sim.scoring.referee import Referee
from drivewm.sim.scoring.results import leaderboard_results, read_results
from drivewm.sim.scoring.rules import RULES

STREET = b"""<OpenDRIVE><road id="1" length="300">
  <planView><geometry s="0" x="0" y="2" hdg="0" length="300"><line/></geometry></planView>
  <lanes><laneSection s="0"><left><lane id="1" type="driving"><width sOffset="0" a="4"/></lane></left>
    <right><lane id="-1" type="driving"><width sOffset="0" a="4"/></lane></right></laneSection></lanes>
  <signals><signal id="1" s="50" type="1000001" orientation="+"/></signals></road>
  <road id="2" length="100">
  <planView><geometry s="0" x="100" y="2" hdg="0" length="100"><line/></geometry></planView>
  <lanes><laneSection s="0">
    <right><lane id="-1" type="driving"><width sOffset="0" a="4"/></lane></right></laneSection></lanes>
  <signals><signal id="2" s="50" type="206" orientation="+"/></signals></road></OpenDRIVE>"""
TOWN = Town("street", STREET, "street.xodr")


def judge(path, rules="bench2drive", length=100, red=False, hits=None, traffic=None, may_pass=False):
    """Referee (time, x, y) points of the ego's middle. There is a light at 50 m, a sign at 150."""
    route = plan_route(TOWN, [Waypoint(x=0, y=0), Waypoint(x=length, y=0)], "").route
    times, xs, ys = np.array(path, dtype=float).T

    def tick(time):
        x, y = np.interp(time, times, xs), np.interp(time, times, ys)
        speed = (np.interp(time + 0.05, times, xs) - x) / 0.05
        seen = Observation(time, pose(x - EGO_CENTRE, y), speed, route, None)
        contacts = tuple(contact for (start, end), contact in (hits or {}).items() if start <= time <= end)
        return Tick(seen, contacts, np.array([red(time) if callable(red) else red]), traffic, may_pass=may_pass)

    referee, count = Referee(TOWN, RULES[rules], tick(0)), 0
    while not referee.finished:
        count += 1
        referee.update(tick(count * 0.05))
    return referee.record("a", {})


STRAIGHT = [(0, 0, 0), (11, 110, 0)]


def test_a_clean_drive_is_perfect():
    record = judge(STRAIGHT)
    assert (record.status, record.scores.score_composed, record.succeeded) == ("Perfect", 100, True)


@pytest.mark.parametrize(("red_from", "score"), [(0, 70), (5.1, 70), (5.3, 100)])
def test_a_red_light_counts_when_the_tail_crosses(red_from, score):
    assert judge(STRAIGHT, red=lambda time: time >= red_from).scores.score_composed == pytest.approx(score)


@pytest.mark.parametrize(("stop_at", "score"), [(146, 100), (120, 80), (170, 80)])
def test_a_stop_counts_only_at_the_sign(stop_at, score):
    path = [(0, 0, 0), (15, stop_at, 0), (16, stop_at, 0), (30, 210, 0)]
    assert judge(path, length=200).scores.score_composed == pytest.approx(score)


def test_a_lasting_contact_is_one_collision():
    hits = {(1, 3): Contact("vehicle", 5), (7, 7.1): Contact("pedestrian", 6), (9, 9.1): Contact("static", -1)}
    assert judge(STRAIGHT, hits=hits).scores.score_penalty == pytest.approx(0.6 * 0.5 * 0.65)
    assert judge(STRAIGHT, "lb2.1", hits=hits).scores.score_penalty == pytest.approx(1 / 3.3, abs=1e-6)


@pytest.mark.parametrize(("rules", "score"), [("lb1", 60), ("lb2", 100)])
def test_only_the_first_leaderboard_blames_a_standing_ego(rules, score):
    path = [(0, 0, 0), (3, 0, 0), (14, 110, 0)]
    assert judge(path, rules, hits={(1, 2): Contact("vehicle", 5)}).scores.score_composed == pytest.approx(score)


@pytest.mark.parametrize(
    ("y", "options", "penalty"),
    [(4, {}, 0.8), (4, {"may_pass": True}, 1), (-3, {}, 0.8), (-3, {"rules": "lb1"}, 1), (-2.2, {}, 1)],
)
def test_driving_off_the_lanes_costs_its_share(y, options, penalty):
    path = [(0, 0, 0), (1, 10, 0), (1.01, 10, y), (3, 30, y), (3.01, 30, 0), (11, 110, 0)]
    assert judge(path, **options).scores.score_penalty == pytest.approx(penalty, abs=0.01)


@pytest.mark.parametrize(
    ("rules", "penalty"), [("lb2", 0.85**4), ("lb2.1", 1 / 1.8), ("bench2drive", 1), ("lb1", 1)]
)
def test_half_the_speed_of_traffic(rules, penalty):
    record = judge(STRAIGHT, rules, traffic=20)
    assert record.scores.score_penalty == pytest.approx(penalty, abs=1e-3) and record.succeeded


@pytest.mark.parametrize(
    ("path", "rules", "status", "seconds"),
    [
        ([(0, 0, 0), (4, 40, 0)], "bench2drive", "Agent got blocked", 64),
        ([(0, 0, 0), (4, 40, 0)], "lb2", "Agent got blocked", 184),
        ([(0, 0, 0), (85, 40, 0), (200, 94, 0)], "lb1", "Agent timed out", 85),
        ([(0, 0, 0), (200, 40, 0), (400, 80, 0)], "bench2drive", "TickRuntime", 200),
        ([(0, 0, 0), (4, 40, 0), (8, 40, -40)], "lb2", "Agent deviated from the route", 7),
    ],
)
def test_routes_end_as_the_rules_say(path, rules, status, seconds):
    record = judge(path, rules)
    assert record.status == f"Failed - {status}"
    assert (record.meta["duration_game"], record.scores.score_route) == pytest.approx((seconds, 40), abs=0.2)


def test_published_results_are_reproduced(real_data):
    path = real_data / "routes/lb1_results_sample.json"
    published, scored = json.loads(path.read_text()), drivewm.score(path)
    assert (scored["rules"], scored["routes"], scored["driving_score"]) == (
        "lb1",
        60,
        pytest.approx(50.754, abs=0.002),
    )
    for ours, theirs in zip(scored["route_scores"], published["_checkpoint"]["records"], strict=True):
        assert ours["score_composed"] == pytest.approx(theirs["scores"]["score_composed"], abs=0.005)
    written = leaderboard_results(*read_results(path, RULES["lb1"]), RULES["lb1"], {})
    assert written["labels"] == published["labels"]
    # That evaluator divided by completion in percent; the released one divides by the share.
    values = np.array(written["values"], float) / ([1] * 3 + [100] * 9)
    assert values == pytest.approx(np.array(published["values"], float), abs=0.002)


def test_stored_scores_are_ignored_and_missing_routes_count(tmp_path):
    record = {
        "route_id": "a",
        "status": "Completed",
        "infractions": {"red_light": ["x"]},
        "scores": {"score_route": 100, "score_composed": 99},
    }
    path = tmp_path / "results.json"
    path.write_text(json.dumps({"_checkpoint": {"records": [record], "progress": [1, 2]}}))
    assert drivewm.score(path, rules="LB2")["driving_score"] == 35
    path.write_text(
        json.dumps({"_checkpoint": {"records": [record | {"infractions": {"outside_route_lanes": ["far"]}}]}})
    )
    with pytest.raises(InputError, match=r"results\.json: a: no percentage"):
        drivewm.score(path, rules="lb2")


@pytest.mark.parametrize("name", ["lb1_longest6.xml", "lb2_longest6_v2.xml"])
def test_leaderboard_routes_follow_their_waypoints(real_data, name):
    maps = real_data / "maps"
    scenarios = load_routes(real_data / "routes" / name, maps=maps, towns=["town01", "Town02", "Town03"])
    assert len(scenarios) == 18 and {scenario.weather_at(0).time_of_day for scenario in scenarios} == {
        "day",
        "dusk",
        "night",
    }
    for scenario in scenarios:
        route = plan_route(load_town(scenario.town, maps), scenario.waypoints, "").route
        points = np.array([(waypoint.x, waypoint.y) for waypoint in scenario.waypoints])
        assert np.linalg.norm(points[:, None] - route.points[:, :2], axis=2).min(1).max() < 2
        assert route.length < 1.25 * np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


def test_every_scenario_of_a_route_file_is_staged_or_listed(real_data):
    path = real_data / "routes/lb2_longest6_v2.xml"
    (scenario,) = load_routes(path, maps=real_data / "maps", limit=1)
    assert len(scenario.hazards) + len(scenario.unstaged) == path.read_text().split("</route>")[0].count(
        "<scenario "
    )
    assert scenario.hazards and "ControlLoss" in scenario.unstaged


@pytest.mark.parametrize(
    ("town", "body", "cause"),
    [
        ("Atlantis", '<waypoint x="0" y="0"/><waypoint x="9" y="0"/>', "route 4: unknown town Atlantis"),
        ("street", '<waypoint x="0" y="0"/><waypoint x="90" y="70"/>', "route 4: waypoint 2 is 70 m off the road"),
        ("street", '<waypoint x="0" y="0"/><waypoint x="nan" y="0"/>', "route 4: <waypoint> has x='nan'"),
        ("street", '<waypoint x="0" y="0"/>', "route 4: it has 1 waypoints"),
    ],
)
def test_a_broken_route_gets_one_line(tmp_path, town, body, cause):
    (tmp_path / "Street.xodr").write_bytes(STREET)
    (tmp_path / "mine.xml").write_text(f'<routes><route id="4" town="{town}">{body}</route></routes>')
    with pytest.raises(InputError, match=f"mine.xml: {cause}"):
        load_routes(tmp_path / "mine.xml", maps=tmp_path)


def test_the_test_suite_is_frozen():
    scenarios = load_routes("test")
    assert (len(scenarios), suite_hash(scenarios, None)) == (40, "763be0811a8752a4")


@pytest.mark.parametrize("control", [Control(math.nan), None])
def test_a_control_that_is_not_one_fails_the_route(tmp_path, control):
    class Confused:
        rig = Rig()

        def act(self, observation):
            return control

    assert drivewm.drive(Confused, limit=1, out=tmp_path)["crashed"] == 1
