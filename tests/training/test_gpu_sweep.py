"""Every stage, agent and command on the pretend CUDA device. The lists come from the code."""

import inspect
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from pretend_cuda import pretend_cuda

import drivewm
from drivewm.api.agents import LEARNED
from drivewm.api.eval_world import PARTS
from drivewm.api.play import play_server
from drivewm.core.checkpoint import Run, read_tensors
from drivewm.core.scenario_file import write_scenarios
from drivewm.data.resampling import resampled_frame
from drivewm.report.play import Step
from drivewm.report.video import write_video
from drivewm.sim.scoring.rules import RULES
from drivewm.training import loop
from drivewm.training.config import STAGES
from drivewm.world.families.loading import ON_VIEWS

pytestmark = pytest.mark.slow
QUICK = ["sampling.passes=1", "sampling.decoder_steps=1"]


@pytest.fixture
def cuda():
    """Fixtures of a wider scope are made before it, and so on the CPU."""
    with pretend_cuda() as device:
        yield device
    assert device.operations > 100, "it did not use the device"


@pytest.fixture(scope="module")
def dino(tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("dino")
    Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=3, num_attention_heads=2)).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    """Logs with the shipped weights' rig. Unlike a smoke model, those find objects."""
    folder = tmp_path_factory.mktemp("streets")
    drivewm.collect(folder, limit=2, overrides=["rig.rate_hz=2", "collect.longest_s=10"])
    return folder


@pytest.fixture(scope="module")
def route(tmp_path_factory, street):
    return write_scenarios(tmp_path_factory.mktemp("route") / "routes.json", [street()])


@pytest.fixture
def brief_drives(monkeypatch):
    """Each ends after three frames."""
    for name, rules in RULES.items():
        monkeypatch.setitem(RULES, name, replace(rules, longest_s=1.2))


@pytest.fixture
def plans(monkeypatch):
    """The plans made. After three the planner leaves the road, which ends a drive that the expert must finish."""
    made = []

    def act(planner, observation, real=drivewm.Planner.act):
        if observation.time > 1.2:
            return drivewm.Control(throttle=1.0, steer=0.2)
        control = real(planner, observation)
        made.extend([planner.plan] * (observation.frame is not None))
        return control

    monkeypatch.setattr(drivewm.Planner, "act", act)
    return made


@pytest.fixture
def no_t5(monkeypatch):
    monkeypatch.setattr("drivewm.world.text.embed_captions", lambda texts, *_: torch.ones(len(texts), 2, 512))


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_trains_resumes_and_measures(stage, logs, run, offline, dino, tmp_path, cuda, monkeypatch):
    def interrupt(step, schedule, real=loop.one_cycle):
        if step == 1:
            raise KeyboardInterrupt
        return real(step, schedule)

    out = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("cache"))
    overrides = [*offline, f"tokenizer.image.teacher={dino}", "world.own_rollout_share=1"]
    overrides += [f"train.{stage}={{save_every_s: 0, optimiser: muon}}"]
    train = partial(drivewm.train, stage, data=logs, out=out, config="smoke", overrides=overrides, steps=4)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "one_cycle", interrupt)
        train(restart=True)
    assert train()["stages"][stage]["held_out"].keys() >= Run(run).header(stage).held_out.keys()


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_fine_tunes_in_bf16(stage, logs, run, tmp_path, cuda):
    overrides = [f"train.{stage}.precision=bf16"]
    drivewm.train(stage, data=logs, out=tmp_path, model=run, config="smoke", overrides=overrides, steps=2)
    before, after = (read_tensors(Run(folder).path(stage)) for folder in (run, tmp_path))
    assert any(not torch.equal(before[name], after[name]) for name in before)


def test_video_with_no_poses_trains_and_generates(logs, offline, tmp_path, cuda):
    log, video = drivewm.open_data(logs).logs[0], tmp_path / "video" / "drive.mp4"
    write_video(video, (log.image(index, "front") for index in range(len(log))), 2)
    options = {"data": video.parent, "config": "smoke", "overrides": offline}
    assert "latent-actions" in drivewm.train("all", out=tmp_path / "run", steps=2, **options)["stages"]
    assert drivewm.generate(tmp_path, model=tmp_path / "run", action="code:1", frames=2, **options)["frames"] == 2


@pytest.mark.parametrize("agent", LEARNED)
def test_each_agent_drives(agent, run, route, tmp_path, brief_drives, cuda):
    shipped = agent in ("planner", "policy")
    result = drivewm.drive(agent, route, model=None if shipped else run, out=tmp_path, video=shipped)
    assert result["crashed"] == 0, (tmp_path / "results.json").read_text()


@pytest.mark.parametrize("part", PARTS)
def test_each_part_is_measured(part, tmp_path_factory, dino, no_t5, cuda, monkeypatch):
    from drivewm.evaluation.world import video

    monkeypatch.setattr(video, "Dino", lambda _, shape, real=video.Dino: real(str(dino), shape))
    monkeypatch.setattr(video, "FEWEST_FRAMES", 2)
    monkeypatch.setattr("drivewm.evaluation.world.scenes.LONG_S", 1.0)
    # Surprise takes a forecast for every frame, and `mine_scenarios` runs it below.
    monkeypatch.setattr("drivewm.evaluation.world.mining.surprises", lambda _, log: enumerate(log.times))
    out = tmp_path_factory.getbasetemp() / "eval-world"  # the parts share its logs
    assert "skipped" not in drivewm.eval_world(out=out, parts=[part], samples=1, limit=7, overrides=QUICK)[part]


class TestCommands:
    """A test for each public function that takes a device, under its name."""

    ELSEWHERE = ("train", "drive", "eval_world")  # above

    def test_none_is_forgotten(self):
        functions = {name: getattr(drivewm, name) for name in drivewm.__all__} | {"play": play_server}
        functions = {name: each for name, each in functions.items() if inspect.isfunction(each)}
        taking = {name for name, each in functions.items() if "device" in inspect.signature(each).parameters}
        assert {name for name in taking if not hasattr(self, f"test_{name}")} == {*self.ELSEWHERE}

    def test_load_model(self, streets, cuda):
        log, forecasts = drivewm.open_data(streets).logs[0], []
        for device in ("cpu", "cuda"):
            model = drivewm.load_model(device=device)
            state = model.observe_all([resampled_frame(log, index, model.rig) for index in (8, 9, 10)])
            forecasts.append(model.imagine(state, np.full((1, 8, 2), (5.0, 0.0))).occupancy)
        assert abs(forecasts[0] - forecasts[1]).mean() < 1e-3 < forecasts[0].mean()
        assert model.rolled_out_occupancy(state, np.full((1, 2, 2), (5.0, 0.0))).max() > 0.5

    @pytest.mark.parametrize("stage", [*ON_VIEWS, "jepa-ac"])
    def test_load_family(self, stage, run, logs, cuda):
        model, log = drivewm.load_family(stage, run), drivewm.open_data(logs).logs[0]
        frame = resampled_frame(log, 0, model.rig)
        assert model.imagine(state := model.observe(frame, None), np.ones((2, 3, 2))).finite
        if stage == "jepa-ac":
            assert model.energies(state, np.ones((2, 3, 2)), state).min() > 0

    @pytest.mark.parametrize("sampling", ["{}", "{compile: false, upsample: 2, backward: true, decoder_noise: 1}"])
    def test_generate(self, sampling, run, logs, tmp_path, cuda):
        options = {"config": "smoke", "overrides": [f"sampling={sampling}"], "text": "rain", "negative": "fog"}
        assert drivewm.generate(tmp_path, model=run, data=logs, frames=2, **options)["context_frames"] == 3

    def test_play(self, streets, cuda):
        with play_server(data=streets, port=0) as server:
            assert server.picture(Step(keys=("left",), text="rain at night")).startswith(b"\xff\xd8")

    def test_demo(self, tmp_path, cuda, monkeypatch, brief_drives):
        monkeypatch.setattr("drivewm.api.demo.FRAMES", 1)
        assert len(drivewm.demo(tmp_path, overrides=QUICK)["videos"]) == 7

    def test_branch_scenarios(self, streets, tmp_path, no_t5, cuda):
        options = {"edits": ["add car 12,0"], "texts": ["a pedestrian steps out"], "futures": 1, "frames": 2}
        result = drivewm.branch_scenarios(tmp_path, data=streets, frame=8, overrides=QUICK, **options)
        assert "vehicle 12,0" in result["objects"]

    @pytest.mark.parametrize("like", [None, "0:3"])
    def test_mine_scenarios(self, like, streets, tmp_path, cuda):
        assert len(drivewm.mine_scenarios(streets, out=tmp_path, like=like, top=2, video=False)["moments"]) == 2

    def test_eval_lidar(self, run, logs, tmp_path, cuda):
        result = drivewm.eval_lidar(data=logs, model=run, out=tmp_path, config="smoke", seeds=1, steps=2)
        assert result["hidden_cell_auc"] == pytest.approx(
            Run(run).header("jepa").held_out["hidden_cell_auc"], 0.01
        )
        assert len(result["detection"]) == 2

    def test_export_submission(self, run, logs, tmp_path, cuda):
        drivewm.export_nuscenes(tmp_path / "nuscenes", data=logs)
        drivewm.export_submission(tmp_path / "boxes.json", data=tmp_path / "nuscenes", model=run)
        assert "sample_token" in (tmp_path / "boxes.json").read_text()

    def test_collect(self, run, tmp_path, plans, cuda):
        drivewm.collect(tmp_path, agent="planner", model=run, limit=1, config="smoke")
        assert len(plans) == 3

    def test_search_scenarios(self, run, tmp_path, plans, cuda):
        drivewm.search_scenarios("an obstacle", model=run, out=tmp_path, episodes=1, shrink=False, video=False)
        assert len(plans) == 3

    def test_scenario_gallery(self, run, route, tmp_path, plans, cuda):
        drivewm.scenario_gallery(route, agent="planner", model=run, out=tmp_path)
        assert len(plans) == 3
