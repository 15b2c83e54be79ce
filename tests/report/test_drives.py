"""The report of a drive, in a browser."""

import json

import pytest

import drivewm
from drivewm.core.hazards import Obstacle
from drivewm.core.scenario_file import ScenarioFile

NAME = "<img src=x onerror=throw(1)>"


@pytest.fixture(scope="module")
def drives(tmp_path_factory, street):
    folder = tmp_path_factory.mktemp("drives")
    scenarios = (street(Obstacle(at=45, object="barrier")).model_copy(update={"name": NAME}), street())
    (folder / "routes.json").write_text(ScenarioFile(scenarios=scenarios).model_dump_json(exclude_none=True))
    for agent, seed in [("blind", 0), ("expert", 0), ("expert", 1)]:
        drivewm.drive(agent, folder / "routes.json", out=folder / f"{agent}{seed}", seed=seed, video=not seed)
    return folder


def test_a_mark_on_the_timeline_jumps_to_its_infraction(drives, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((drives / "blind0" / "report.html").as_uri())
    record = json.loads((drives / "blind0" / "results.json").read_text())["_checkpoint"]["records"][0]
    crash = next(time for time, kind in record["meta"]["timeline"] if "collision" in kind)
    assert NAME in page.inner_text("summary") and "not CARLA scores" in page.inner_text("body")

    page.click("summary")
    page.wait_for_function("document.querySelector('video').readyState >= 2")
    assert page.evaluate("document.querySelector('video').duration") == pytest.approx(
        record["meta"]["duration_game"], abs=1
    )
    page.evaluate("document.querySelector('video').play = () => {}")
    page.click(".timeline button")
    assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(crash - 3, abs=0.01)
    assert [url for url in asked if not url.startswith("data:")] == [page.url]


def test_drives_are_compared_route_by_route(drives, page):
    result = drivewm.compare([drives / name for name in ("blind0", "expert0", "expert1")], out=drives / "both")
    blind, expert = result["agents"].values()
    assert expert["seeds"] == [0, 1] and expert["driving_score"]["mean"] == 100
    assert expert["difference"]["mean"] == pytest.approx(100 - blind["driving_score"]["mean"], abs=0.01)
    page.goto((drives / "both" / "comparison.html").as_uri())
    assert f"{expert['difference']['mean']:+.1f}" in page.inner_text("#scores")
    assert "obstacle" in page.inner_text("#by_hazard") and page.locator("#by_weather tr").count() == 3
    assert page.locator("details").first.locator("video").count() == 2


def test_other_routes_are_refused_before_driving(drives, tmp_path):
    with pytest.raises(drivewm.InputError, match="cannot be compared, as it has other suite_hash"):
        drivewm.drive("blind", "dev", limit=1, out=tmp_path / "out", compare=[drives / "blind0"])
    assert not (tmp_path / "out").exists()
