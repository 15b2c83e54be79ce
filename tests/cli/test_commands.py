import json
import subprocess
import sys

import av
import pytest

import drivewm
from drivewm import InputError
from drivewm.report.page import write_page

AGENTS = """
import os
from drivewm.sim.blind import Blind

class Fragile(Blind):
    def act(self, observation):
        print("chatter")
        route = round(observation.route.length)
        with open("calls", "a") as calls:
            calls.write(f"{route}\\n")
        if observation.time > 4 and route == int(open("calls").readline()):
            raise ValueError("lost")
        return super().act(observation)

class Fatal(Blind):
    def act(self, observation):
        os._exit(9)
"""


def command(*arguments, cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "drivewm", *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )


def test_a_crashed_agent_fails_its_route_and_a_rerun_drives_it_again(tmp_path):
    (tmp_path / "mine.py").write_text(AGENTS)
    arguments = ("drive", "--agent", "mine:Fragile", "--limit", 2, "--json")
    first = json.loads(command(*arguments, cwd=tmp_path).stdout)
    assert {"driving_score", "success_rate", "decision_ms_p50", "decision_ms_p99", "realtime_factor"} <= set(first)
    assert (first["routes"], first["crashed"], first["simulator"]) == (2, 1, "embedded")
    results = tmp_path / first["results"]
    crashed, finished = json.loads(results.read_text())["_checkpoint"]["records"]
    assert (crashed["status"], finished["status"]) == ("Failed - Agent crashed", "Completed")
    assert drivewm.score(results)["driving_score"] == first["driving_score"]

    results.unlink()  # as if it had been interrupted
    calls = len((tmp_path / "calls").read_text().split())
    again = command(*arguments, "--fail-under", 99, cwd=tmp_path)
    assert (again.returncode, json.loads(again.stdout)["driving_score"]) == (1, first["driving_score"])
    assert set((tmp_path / "calls").read_text().split()[calls:]) == {str(round(crashed["meta"]["route_length"]))}
    assert json.loads(again.stdout)["reused"] == 1 and "reusing 1 of 2 routes" in again.stderr


def test_an_agent_that_kills_its_process_scores_zero(tmp_path):
    (tmp_path / "mine.py").write_text(AGENTS)
    result = json.loads(command("drive", "--agent", "mine:Fatal", "--limit", 1, "--json", cwd=tmp_path).stdout)
    assert (result["crashed"], result["driving_score"]) == (1, 0)


def test_drive_keeps_out_of_other_results(tmp_path):
    drivewm.drive("blind", limit=1, out=tmp_path / "ours")
    with pytest.raises(InputError, match=r"other agent \(blind, now expert\)"):
        drivewm.drive("expert", limit=1, out=tmp_path / "ours")
    (tmp_path / "results.json").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        drivewm.drive("blind", limit=1, out=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("drive --track radio", "choose from map, sensors"),
        ("drive --deadline-ms 0", "must be above 0"),
        ("drive planner.extra_costs=[json:loads]", "no subclass of drivewm.Cost"),
        ("drive planner.costs.speed.weight=1", "unknown key"),
        ("compare nowhere", "results.json"),
        ("serve --port 0 --maps nowhere", "nowhere"),
        ("inspect nowhere", "nowhere: no such file or folder"),
        ("inspect .", "no logs in a known format"),
        ("train all --data . --out run --config huge", "huge: neither a file nor a preset"),
        ("train everything --data . --out run", "unknown stage"),
        ("train all --out run", "--data"),
        ("generate --model run", "run `drivewm train world"),
        ("generate --frames 0", "--frames 0"),
        ("generate --action 30,0.2", "tyres give 12"),
        ("eval world --parts fid", "choose from forecast"),
        ("drive --agent nobody:Here", "No module named 'nobody'"),
        ("drive --agent blind --rules lb9", "unknown rules"),
        ("collect --out logs rig.rate_hz=7", "does not divide"),
        ("score nowhere.json", "nowhere.json: No such file"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(tmp_path, arguments, cause):
    result = command(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_only_learning_needs_torch(logs, run, tmp_path):
    script = f"""
import sys, drivewm
drivewm.inspect({str(logs)!r}), drivewm.inspect({str(run)!r})
drivewm.score(drivewm.drive("expert", limit=1, out={str(tmp_path)!r})["results"])
print("torch" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize(("context", "frames"), [(True, 5), (False, 2)])
def test_generate_writes_one_video_for_each_future(run, logs, tmp_path, context, frames):
    result = drivewm.generate(
        tmp_path, model=run, data=logs if context else None, text="rain", frames=2, futures=2, config="smoke"
    )
    videos = []
    for path in result["videos"]:
        with av.open(path) as container:
            videos.append([frame.to_ndarray() for frame in container.decode(video=0)])
    assert list(map(len, videos)) == [frames, frames]
    assert (videos[0][-1] != videos[1][-1]).any()


def test_the_demo_needs_no_download(tmp_path, monkeypatch):
    monkeypatch.setattr("drivewm.world.text._load_t5", None)
    result = drivewm.demo(tmp_path, overrides=["sampling.passes=1", "sampling.decoder_steps=1"])
    page = (tmp_path / "report.html").read_text()
    assert "not CARLA scores" in page and page.count("data:video/mp4") == 7
    assert result["driving_scores"]["expert"] > result["driving_scores"]["blind"]


def test_text_stays_text_in_a_report(tmp_path):
    video = tmp_path / "a.mp4"
    video.touch()
    write_page(
        tmp_path / "a.html", "demo.html", actions={}, weathers={"<script>": video}, replay=video, records={}
    )
    assert "&lt;script&gt;" in (tmp_path / "a.html").read_text()


def test_doctor_finds_a_broken_run_and_says_what_to_do(tmp_path):
    done = command("doctor", "--model", tmp_path, "--json")
    result = json.loads(done.stdout)
    assert (
        done.returncode == 1
        and list(result["problems"]) == ["model"]
        and "drivewm train" in result["problems"]["model"]
    )
    assert "policy" in drivewm.doctor()["checks"]["model"]
