"""Route files and results as evaluators write them, and as people edit them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import drivewm
from drivewm import InputError
from drivewm.core.hazards import CutIn, Merge
from drivewm.core.scenario import Waypoint
from drivewm.core.scenario_file import write_scenarios
from drivewm.evaluation.suites import listed_routes, usual_rules
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town

STOP, SLOW = {"stop_infraction": ["ran a stop"]}, {"min_speed_infractions": ["Average speed is 50.0%"]}
TRIGGER = '<scenario type="ControlLoss"><trigger_point x="5" y="0"/></scenario>'


def record(name, penalty=1.0, infractions=None, index=0):
    scores = {"score_route": 100, "score_penalty": penalty, "score_composed": 100 * penalty}
    return {
        "index": index,
        "route_id": name,
        "status": "Completed",
        "infractions": infractions or {},
        "scores": scores,
    }


def results(folder, records, planned=None):
    checkpoint = {"records": records, "progress": [len(records), planned or len(records)]}
    (folder / "results.json").write_text(json.dumps({"_checkpoint": checkpoint}))
    return folder / "results.json"


@pytest.mark.parametrize(
    ("infractions", "penalty", "rules"),
    [
        (STOP, 0.8, "lb1"),
        (STOP, 1.0, "longest6"),
        (STOP | SLOW, 0.8 * 0.85, "lb2"),
        (STOP | SLOW, 1 / 1.45, "lb2.1"),
        (STOP | SLOW, 0.8, "bench2drive"),
    ],
)
def test_a_file_is_scored_under_the_rules_that_give_its_scores(infractions, penalty, rules, tmp_path):
    result = drivewm.score(results(tmp_path, [record("a"), record("b", penalty, infractions)]))
    assert (result["rules"], result["routes_scored_otherwise"]) == (rules, 0)
    assert result["driving_score"] == pytest.approx(50 + 50 * penalty, abs=1e-3)


def test_scores_under_unknown_rules_are_not_replaced_unasked(tmp_path):
    path = results(tmp_path, [record("a", 0.9, STOP)])
    with pytest.raises(InputError, match="a has 90 where lb1 gives 80"):
        drivewm.score(path)
    result = drivewm.score(path, rules="lb1")
    assert (result["driving_score"], result["routes_scored_otherwise"]) == (80, 1)


@pytest.mark.parametrize(("names", "planned", "score"), [("aabb", 4, 100), ("aab", 4, 75), ("abab", 4, 100)])
def test_planned_repetitions_count(names, planned, score, tmp_path):
    records = [record(name, index=index) for index, name in enumerate(names)]
    assert drivewm.score(results(tmp_path, records, planned))["driving_score"] == score


@given(routes=st.integers(2, 6), which=st.integers(0, 5), copies=st.integers(1, 20), tidied=st.booleans())
def test_a_repeated_record_is_refused(routes, which, copies, tidied, tmp_path_factory):
    numbers = [*range(routes), *[which % routes] * copies]
    records = [record(f"r{number}", index=index if tidied else number) for index, number in enumerate(numbers)]
    with pytest.raises(InputError, match=f"r{which % routes} has {copies + 1} records"):
        drivewm.score(results(tmp_path_factory.getbasetemp(), records, None if tidied else routes))


def route(name, length=100, scenarios=TRIGGER):
    points = f'<waypoints><position x="0" y="0"/><position x="{length}" y="0"/></waypoints>'
    return f'<route id="{name}" town="Town01">{points}<scenarios>{scenarios}</scenarios></route>'


def routes_file(folder, *routes):
    (folder / "routes.xml").write_text(f"<routes>{''.join(routes)}</routes>")
    return folder / "routes.xml"


@pytest.mark.parametrize(
    ("second", "rules"), [(route(2), "bench2drive"), (route(2, 2000), "lb2"), (route(2, 100, TRIGGER * 2), "lb2")]
)
def test_short_routes_of_one_scenario_are_bench2drives(second, rules, tmp_path):
    assert usual_rules(routes_file(tmp_path, route(1), second)) == rules


@pytest.mark.parametrize(("name", "rules"), [("b2d_style_train", "bench2drive"), ("lb2_longest6_v2", "lb2")])
def test_published_routes_get_their_rules(name, rules, real_data):
    assert usual_rules(real_data / "routes" / f"{name}.xml") == rules


def test_our_own_routes_are_not_cut_short_by_the_default_rules(street, tmp_path):
    far = street().model_copy(update={"waypoints": (Waypoint(x=0, y=0), Waypoint(x=3000, y=0))})
    assert usual_rules(write_scenarios(tmp_path / "far.json", [far])) == "lb2"
    near = write_scenarios(tmp_path / "near.json", [street()])
    assert usual_rules(near) == usual_rules(drivewm.export_routes(tmp_path, routes=near)["out"]) == "bench2drive"


def test_a_repeated_route_is_refused(street, tmp_path):
    for path in (
        routes_file(tmp_path, route(1), route(2), route(1)),
        write_scenarios(tmp_path / "a.json", [street()] * 2),
    ):
        with pytest.raises(InputError, match="is listed more than once"):
            drivewm.load_routes(path)


@given(wrappers=st.lists(st.sampled_from(["weather", "group", "waypoints"]), max_size=3))
def test_waypoints_are_found_at_any_depth(wrappers, tmp_path_factory):
    inner = '<waypoint x="2" y="0"/><waypoint x="3" y="0"/>'
    for tag in wrappers:
        inner = f"<{tag}>{inner}</{tag}>"
    text = f'<route id="0" town="Town01"><waypoint x="1" y="0"/>{inner}</route>'
    (listed,) = listed_routes(routes_file(tmp_path_factory.getbasetemp(), text))
    assert [waypoint.x for waypoint in listed.scenario.waypoints] == [1, 2, 3] and listed.first_generation


def test_a_hazard_that_cannot_be_staged_is_never_passed_over(street, tmp_path, capsys):
    with pytest.raises(InputError, match="its merge at 1000 m lies beyond its end"):
        drivewm.load_routes(write_scenarios(tmp_path / "beyond.json", [street(Merge(at=1000))]))
    length = plan_route(load_town(street().town), street().waypoints, "").route.length
    routes = write_scenarios(tmp_path / "late.json", [street(CutIn(at=length - 5))])
    result = drivewm.drive("blind", routes, out=tmp_path / "out", video=False)
    assert result["not_comparable_because"][-1] == "1 of the routes' scenarios were not staged"
    assert "the first is cut_in on route" in capsys.readouterr().err
    assert "were not staged" in (tmp_path / "out" / "report.html").read_text()
