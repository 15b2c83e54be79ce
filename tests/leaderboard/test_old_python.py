"""Our agent in the environment of a Bench2Drive user: Python 3.10, CARLA 0.9.15, and no drivewm."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import drivewm
from carla_bridge.axes import upright
from carla_bridge.geodesy import Origin
from drivewm.core.route import SPACING
from drivewm.core.sparse_route import kept_points
from drivewm.sim.maps.routing import plan_route
from drivewm.sim.maps.town import load_town

PYTHON = Path(__file__).parents[2] / ".venv-3.10" / "bin" / "python"
pytestmark = pytest.mark.skipif(
    not PYTHON.exists() and not os.environ.get("CI"), reason="needs the Python 3.10 that `make test` sets up"
)


@pytest.fixture
def evaluate(tmp_path, street):
    scenario = street()
    town = load_town(scenario.town)
    route = plan_route(town, scenario.waypoints, "route").route
    poses = [upright(*point, 0, yaw) for point, yaw in zip(route.points.tolist(), route.yaw.tolist())]
    sparse = [
        {
            "pose": poses[index],
            "fix": dict(zip(("lat", "lon"), Origin(0, 0).mercator_fix(*route.points[index, :2]))),
            "command": int(route.commands[index]),
        }
        for index in kept_points(route.commands, 50 / SPACING)
    ]
    job = {
        "agent": drivewm.doctor()["leaderboard_agent"],
        "opendrive": town.opendrive,
        "route": poses,
        "sparse": sparse,
    }
    # The evaluator's own libraries must not reach the planner.
    (tmp_path / "torch.py").write_text("raise ImportError('an old torch')")

    def run(script, **changes):
        (tmp_path / "job.json").write_text(json.dumps(job | changes))
        command = [PYTHON, Path(__file__).with_name("evaluator.py"), script, "job.json"]
        variables = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=variables, timeout=600)

    return run


def test_it_completes_a_route_and_brakes_when_the_planner_dies(evaluate, serving):
    with serving("--version", "0.9.15") as server:
        done = evaluate("drive", port=server.port)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert "python3.10" in result["client"]
    assert result["arrival"]["distance"] < 3 and result["arrival"]["faults"] == []
    assert result["arrival"]["speed"] > 1 and result["last_speed"] < 0.01
    (said,) = [line for line in done.stderr.splitlines() if line.startswith("drivewm brakes")]
    assert said.endswith("was killed by signal 9")


def test_the_planner_ends_with_a_killed_evaluator(evaluate):
    """The child holds the evaluator's stderr, so the call returns only once it has ended too."""
    done = evaluate("die")
    assert done.returncode == -9 and int(done.stdout) > 0 and not done.stderr


def test_a_copy_of_the_file_says_how_to_name_the_python(evaluate, tmp_path, monkeypatch):
    (tmp_path / "team_code").mkdir()
    copy = shutil.copy(drivewm.doctor()["leaderboard_agent"], tmp_path / "team_code")
    assert "DRIVEWM_PYTHON can name its Python" in evaluate("die", agent=copy).stderr.splitlines()[-1]
    monkeypatch.setenv("DRIVEWM_PYTHON", sys.executable)
    assert evaluate("die", agent=copy).returncode == -9
