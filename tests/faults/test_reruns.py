"""Running a command again in its folder, after the agent has changed in a way that no hash sees."""

import json
import shutil
from pathlib import Path

import pytest

import drivewm
from drivewm import Control, InputError
from drivewm.core.scenario import Waypoint
from drivewm.core.scenario_file import write_scenarios
from drivewm.sim.blind import Blind
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town


class Learned(Blind):
    """Each route takes the next of `weights`, which stand for a file that the agent loads."""

    weights = iter(())

    def __init__(self):
        super().__init__()
        self.style = next(self.weights)
        if not isinstance(self.style, str):
            raise self.style

    def act(self, observation):
        return Control(brake=1) if self.style == "brakes" else super().act(observation)


def run(command, *weights, **options):
    Learned.weights = iter(weights)
    return command(agent=Learned, **options)


def interrupt(command, *weights, **options):
    with pytest.raises(KeyboardInterrupt):
        run(command, *weights, KeyboardInterrupt(), **options)


@pytest.fixture
def job(street, tmp_path):
    """Three routes of 8 m."""
    start = street().waypoints[0]
    way = plan_route(load_town(street().town), street().waypoints, "")
    short = street().model_copy(
        update={"waypoints": (start, Waypoint(x=way.points["x"][8], y=way.points["y"][8]))}
    )
    routes = write_scenarios(tmp_path / "routes.json", [short.model_copy(update={"seed": n}) for n in range(3)])
    return {"routes": routes, "out": tmp_path / "out"}


def scored(*weights, **options):
    result = run(drivewm.drive, *weights, **{"video": False} | options)
    return round(result["driving_score"]), result["reused"]


@pytest.mark.parametrize(("before", "after", "score"), [("drives", "brakes", 0), (OSError(), "drives", 100)])
def test_a_whole_run_is_driven_again(job, before, after, score):
    assert scored(before, **job, limit=1) == (100 - score, 0)
    assert scored(after, **job, limit=1) == (score, 0)


def test_an_interrupted_run_resumes_but_for_its_crashes(job, capsys):
    interrupt(drivewm.drive, "brakes", OSError(), **job, video=False)
    assert scored("drives", "drives", **job) == (67, 1)
    assert "reusing 1 of 3 routes" in capsys.readouterr().err


def test_an_interrupted_rerun_keeps_nothing_of_the_run_before(job):
    scored(*["brakes"] * 3, **job)
    interrupt(drivewm.drive, "drives", **job, video=False)
    assert not (job["out"] / "results.json").exists()
    assert scored("drives", "drives", **job) == (100, 1)


def test_a_restart_reuses_nothing_and_may_change_the_settings(job):
    interrupt(drivewm.drive, "brakes", **job, video=False)
    assert scored(*["drives"] * 3, **job, restart=True) == (100, 0)
    with pytest.raises(InputError, match="or --restart to replace it"):
        scored(**job, limit=1)
    assert scored("drives", **job, limit=1, restart=True) == (100, 0)
    assert [path.name for path in (job["out"] / "routes").iterdir()] == ["0000.json"]


def test_videos_follow_the_latest_run(job):
    interrupt(drivewm.drive, "drives", **job, limit=2, video=False)
    for video in (True, False):
        assert scored("drives", "drives", **job, limit=2, video=video) == (100, 0)
        assert len(list(job["out"].glob("routes/*.mp4"))) == 2 * video


def test_a_gallery_resumes_only_after_an_interruption(job):
    interrupt(drivewm.scenario_gallery, "drives", OSError(), **job)
    for reused in (1, 0):
        result = run(drivewm.scenario_gallery, "drives", "drives", **job, limit=2)
        assert (result["reused"], result["failures"]) == (reused, 0)


def test_a_search_keeps_its_cases_only_to_carry_on(tmp_path):
    def search(*weights, **more):
        options = {"source": "no traffic", "towns": "gen-500", "shrink": False, "video": False, "out": tmp_path}
        result = run(drivewm.search_scenarios, *weights, **options, **more)
        return result["reused"], result["failures"]

    assert search("brakes", episodes=1) == (0, 1)
    assert search(OSError(), episodes=1) == (0, 1)
    assert search("drives", "drives", episodes=2) == (0, 0)
    assert not (tmp_path / "failures.json").exists()
    assert search("drives", episodes=3) == (2, 0)


def test_logs_of_an_agent_that_may_have_changed_are_not_passed_off_as_new(job):
    options = job | {"config": "smoke", "overrides": "collect.longest_s=2"}

    def distance(style, **more):
        result = run(drivewm.collect, *[style] * 3, **options, **more)
        poses = drivewm.open_data(job["out"]).logs[0].world_from_ego
        return result["reused"], abs(poses[-1, :2, 3] - poses[0, :2, 3]).max() > 1

    assert distance("drives", limit=1) == (0, True)
    with pytest.raises(InputError, match="may have changed since"):
        distance("brakes", limit=1)
    assert distance("drives", limit=2) == (1, True)
    assert distance("brakes", limit=1, restart=True) == (0, False)
    assert len(drivewm.open_data(job["out"]).logs) == 1


def test_versions_of_one_agent_are_compared_apart(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, style in (("a", "drives"), ("b", "brakes"), ("c", "drives")):
        scored(style, routes=job["routes"], out=f"{name}/run", limit=1)
    reseeded = Path(shutil.copytree("b/run", "b/seed-1"), "results.json")
    results = json.loads(reseeded.read_text())
    reseeded.write_text(json.dumps(results | {"drivewm": results["drivewm"] | {"seed": 1}}))
    agents = drivewm.compare(["a/run", "b/run", "c/run", "b/seed-1", tmp_path / "a/run"])["agents"]
    assert {name: round(figures["driving_score"]["mean"]) for name, figures in agents.items()} == {
        "Learned": 100,
        "Learned (b/run)": 0,
        "Learned (c/run)": 100,
        "Learned (seed-1)": 0,
    }
