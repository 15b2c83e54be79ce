import json
import os

import numpy as np
import pytest

import drivewm
from drivewm import InputError
from drivewm.core.hazards import CutIn, Obstacle
from drivewm.core.scenario import WeatherAt
from drivewm.core.scenario_file import write_scenarios
from drivewm.core.weather import WEATHERS
from drivewm.evaluation.runner import Trial
from drivewm.scenarios.docket import Case
from drivewm.scenarios.search import METHODS, distinct, search
from drivewm.scenarios.shrinking import CLEAR, EMPTY, shrunk
from drivewm.scenarios.space import Space, every_hazard
from drivewm.scenarios.verdict import Verdict, judge
from drivewm.sim.blind import Blind
from drivewm.sim.expert import Expert
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import EmbeddedSimulator

SPACE = Space(every_hazard(), None)
OPTIONS = {"agent": "blind", "episodes": 32}


def case(scenario, infraction="collisions_vehicle", risk=1.0):
    return Case(scenario=scenario, expert=Verdict(), agent=Verdict(infraction=infraction, risk=risk))


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return drivewm.search_scenarios(out=tmp_path_factory.mktemp("search"), **OPTIONS)


def test_the_suite_fails_the_agent_and_passes_the_expert(found, tmp_path):
    assert 3 <= found["scenarios"] <= found["distinct_failures"] <= found["failures"]
    for agent, rate in (("blind", 0), ("expert", 100)):
        assert drivewm.drive(agent, found["out"], out=tmp_path / agent, video=False)["success_rate"] == rate
    assert found["replayed_exactly"] == found["scenarios"]


def test_collect_and_route_files_take_the_suite(found, tmp_path):
    assert drivewm.collect(tmp_path / "logs", routes=found["out"], limit=1, config="smoke")["logs"] == 1
    exported = drivewm.export_routes(tmp_path / "routes.xml", routes=found["out"])["out"]
    assert drivewm.load_routes(exported) == drivewm.load_routes(found["out"])


@pytest.mark.slow
def test_workers_and_resuming_change_nothing(found, tmp_path):
    drivewm.search_scenarios(out=tmp_path, agent="blind", episodes=10, shrink=False, video=False)
    again = drivewm.search_scenarios(out=tmp_path, workers=2, video=False, **OPTIONS)
    assert drivewm.load_routes(again["out"]) == drivewm.load_routes(found["out"])
    with pytest.raises(InputError, match="holds a run with other seed"):
        drivewm.search_scenarios(out=tmp_path, seed=1, **OPTIONS)


def test_a_sentence_bounds_the_search(tmp_path):
    result = drivewm.search_scenarios(
        "a truck cuts in at 2 m/s", out=tmp_path, shrink=False, video=False, **OPTIONS
    )
    tried = [json.loads(path.read_text())["scenario"]["hazards"] for path in (tmp_path / "cases").iterdir()]
    assert {(hazard["kind"], hazard["vehicle"], hazard["speed"]) for (hazard,) in tried} == {
        ("cut_in", "truck", 2)
    }
    assert 2 <= result["distinct_failures"] <= 6  # the gap is the one number left, and it has five fifths


def test_the_expert_has_no_avoidable_failures(tmp_path):
    result = drivewm.search_scenarios(agent="expert", episodes=4, out=tmp_path)
    assert result["failures"] == 0 and "out" not in result


def test_search_beats_chance_on_a_known_weakness():
    def try_out(scenarios):
        for scenario in scenarios:
            (hazard,) = scenario.hazards
            miss = abs(hazard.lead - 0.5) / 0.3 if hazard.kind in ("crossing_cyclist", "merge") else 9
            yield case(scenario, "collisions_vehicle" * (miss < 1), 1 / max(miss, 1) ** 0.5)

    def count(method):
        samplers = (METHODS[method](SPACE, np.random.default_rng(seed)) for seed in range(2))
        return sum(len(distinct(search(sampler, 64, try_out), SPACE)) for sampler in samplers)

    assert count("cross-entropy") >= 1.5 * count("random") > 0


def test_a_failure_is_distinct_only_on_another_route_and_with_other_numbers(street):
    here = street(CutIn(at=45, gap=4, speed=2))
    other = (CutIn(at=45, gap=12, speed=2),)
    elsewhere = here.model_copy(update={"town": "gen-2"})
    repeats = [here.model_copy(update={"hazards": other}), elsewhere]
    new = [case(elsewhere.model_copy(update={"hazards": other})), case(here, "red_light")]
    assert distinct([case(here), *map(case, repeats), *new, case(here, "")], SPACE) == [case(here), *new]


def test_shrinking_keeps_only_what_the_failure_needs(street):
    def try_out(scenarios):
        return (case(s, "red_light" * any(getattr(h, "gap", 9) < 5 for h in s.hazards)) for s in scenarios)

    hazards = Obstacle(at=20, offset=0), CutIn(at=90, vehicle="truck", gap=3, speed=7)
    stormy = street(*hazards).model_copy(update={"weathers": (WeatherAt(weather=WEATHERS["HardRainNight"]),)})
    (simple,) = (each.scenario for each in shrunk([case(stormy, "red_light")], try_out))
    assert (simple.traffic, simple.weathers, simple.hazards) == (EMPTY, CLEAR, (CutIn(at=90, gap=3, speed=4),))


def test_risk_orders_a_crash_a_near_miss_and_an_empty_street(street):
    def risk(agent, *hazards):
        return judge(Trial(EmbeddedSimulator, agent, RULES["bench2drive"], None), street(*hazards)).risk

    assert 1 == risk(Blind, Obstacle(at=50)) > risk(Expert, Obstacle(at=50)) > risk(Expert)


class Suicidal(Blind):
    def act(self, observation):
        os._exit(1)


def test_an_agent_that_kills_its_process_is_a_failure(tmp_path):
    options = {"episodes": 1, "shrink": False, "video": False, "isolate": True}
    assert drivewm.search_scenarios(agent=Suicidal, out=tmp_path, **options)["infractions"] == {"Agent crashed": 1}


def test_the_gallery_filters(tmp_path, page):
    (tmp_path / "in.yaml").write_text("name: <img src=x onerror=boom()>\nhazards: obstacle\nweather: rain night")
    rainy = drivewm.load_routes(
        drivewm.make_scenarios(tmp_path / "in.yaml", count=1, out=tmp_path / "a.json")["out"]
    )
    calm = rainy[0].model_copy(update={"name": "calm", "hazards": (), "weathers": CLEAR, "traffic": EMPTY})
    write_scenarios(tmp_path / "b.json", [calm, *rainy])
    result = drivewm.scenario_gallery(tmp_path / "b.json", out=tmp_path / "out")
    page.goto(f"file://{result['gallery']}")

    def shown():
        return page.locator("figure:visible b").all_text_contents()

    assert shown() == [rainy[0].name, "calm"] and not page.locator("img").count()
    page.wait_for_function("document.querySelector('video').currentTime > 0")
    for name, choice, names in (("hazard", "none", ["calm"]), ("weather", "rain night", [rainy[0].name])):
        page.select_option(f"#{name}", choice)
        assert shown() == names
        page.select_option(f"#{name}", "")
    page.fill("#risk", "0.2")
    assert shown() == [rainy[0].name]
