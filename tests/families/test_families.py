"""Every family from end to end, at smoke size."""

import shutil

import av
import families
import numpy as np
import pytest
import torch

import drivewm
from drivewm import InputError
from drivewm.core.action import motion_of
from drivewm.core.checkpoint import Run
from drivewm.core.rig import Camera, Rig
from drivewm.data.resampling import resampled_frame
from drivewm.training.families import dreamer
from drivewm.world.families.config import LatentActionsConfig
from drivewm.world.families.latent_actions import LatentActions
from drivewm.world.families.pictures import pictures_of
from drivewm.world.warp import warp

SMOKE = {"config": "smoke", "device": "cpu"}


@pytest.mark.parametrize("stage", ["mdn-rnn", "dreamer", "muzero", "jepa-ac"])
def test_each_is_a_world_model_that_heeds_the_action(stage, run, logs):
    model, log, state = drivewm.load_family(stage, run, "cpu"), drivewm.open_data(logs).logs[0], None
    for index in (20, 25, 30):
        state = model.observe(resampled_frame(log, index, model.rig), state)
    actions = np.array([[(0.0, 0.0)] * 3, [(8.0, 0.05)] * 3])
    forecast = model.imagine(state, actions)
    assert forecast.finite and forecast.occupancy.shape == (2, 3, forecast.grid.rows, forecast.grid.columns)
    assert not np.array_equal(*forecast.occupancy)
    np.testing.assert_allclose(model.imagine(state, actions[1:]).occupancy[0], forecast.occupancy[1], atol=1e-4)


@pytest.fixture(scope="module")
def short_route(tmp_path_factory):
    folder = tmp_path_factory.mktemp("route")
    (folder / "short.yaml").write_text("length: 60\ntraffic: {vehicles: 0, pedestrians: 0}\n")
    drivewm.make_scenarios(folder / "short.yaml", count=1, out=folder / "short.json")
    return folder / "short.json"


def test_the_planner_drives_on_another_family(run, short_route, tmp_path):
    result = drivewm.drive("planner-on-dreamer", short_route, model=run, out=tmp_path, **SMOKE)
    assert result["crashed"] == 0 and not result["faults"]


@pytest.mark.slow
def test_the_study_fills_its_table(offline, short_route, tmp_path, capsys):
    jobs = [f"--only={job}" for job in families.JOBS if job != "shipped"]
    rig = "rig={lidar: {channels: 32, columns: 468}, cameras: [{name: front}], rate_hz: 2}"
    families.main(
        [str(tmp_path), rig, *offline, "--config=smoke", f"--routes={short_route}", "--workers=1", *jobs]
    )
    rows = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines() if line.startswith("| `")]
    filled = {name.strip("` "): sum(bool(cell.strip()) for cell in cells) for name, *cells in rows}
    assert [filled[name] for name in ("mdn-rnn", "dreamer", "muzero", "jepa-ac")] == [5] * 4
    assert filled["video-jepa"] == filled["latent-actions"] == filled["muzero-policy"] == 2
    for results in tmp_path.glob("drives/*/results.json"):
        assert "crashed" not in results.read_text()


def test_dreamer_drives_while_it_learns(run, logs, tmp_path, monkeypatch):
    sampled = []

    def wait_for_an_episode(recipe, progress):
        while progress and not recipe._acting.episodes():
            recipe._acting.offer(recipe.model)  # which also notices if the driver has died
        own = recipe._acting.episodes()
        drawn = recipe.sample(*recipe.training[0], np.random.default_rng(0))[0]
        sampled.append(any(np.shares_memory(drawn, episode) for episode in own))

    monkeypatch.setattr(dreamer.DreamerRecipe, "before_step", wait_for_an_episode)
    monkeypatch.setattr(dreamer, "ENOUGH_EPISODES", 1)
    acting, out = ["dreamer.acting=true", "dreamer.own_share=1"], shutil.copytree(run, tmp_path / "run")
    result = drivewm.train("dreamer", data=logs, out=out, overrides=acting, restart=True, **SMOKE)
    assert result["stages"]["dreamer"]["held_out"]["own_episodes"] >= 1
    assert sampled == [False, *[True] * 5]


def test_jepa_ac_takes_a_vjepa2_encoder(logs, tmp_path):
    from transformers import VJEPA2Config, VJEPA2Model

    sizes = {"hidden_size": 24, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = VJEPA2Config(crop_size=32, **sizes, **{f"pred_{name}": size for name, size in sizes.items()})
    VJEPA2Model(config).save_pretrained(tmp_path / "encoder")
    overrides = [f"jepa-ac.encoder={tmp_path / 'encoder'}"]
    drivewm.train("jepa-ac", data=logs, out=tmp_path / "run", overrides=overrides, **SMOKE)
    model = drivewm.load_family("jepa-ac", tmp_path / "run", "cpu")
    assert model.observe(resampled_frame(drivewm.open_data(logs).logs[0], 0, model.rig), None).shape == (1, 4, 24)


def test_the_code_of_a_motion_explains_it_best(logs):
    rig = Rig(cameras=(Camera(width=64, height=32),))
    model, before = (
        LatentActions(LatentActionsConfig(codes=3), rig),
        pictures_of(drivewm.open_data(logs).logs[0], [0] * 3, rig),
    )
    model.codes.data = torch.tensor([[0, 0], [0.6, 0], [0.4, 0.5]])
    assert model.actions()[1].tolist() == pytest.approx([6, 0])
    after = warp(before, torch.from_numpy(motion_of(model.actions(), 0.5)).float(), rig.cameras[0])[0]
    errors = model.errors(torch.stack([before, after], dim=1))
    assert errors.argmin(1).tolist() == [0, 1, 2] and errors.diag().max() < 1e-3


def test_video_with_no_telemetry_becomes_steerable(real_data, offline, tmp_path):
    video, out = real_data / "dashcam", tmp_path / "run"
    with pytest.raises(InputError, match=r"has no poses.*latent-actions"):
        drivewm.train("world", data=video, out=out, **SMOKE)
    stages = drivewm.train("all", data=video, out=out, overrides=offline, **SMOKE)["stages"]
    assert list(stages) == ["latent-actions", "tokenizer", "world", "decoder"]
    assert "latent-actions" in Run(out).header("world").provenance.parents

    def last_frame(action):
        (path,) = drivewm.generate(tmp_path, model=out, data=video, action=action, frames=2, **SMOKE)["videos"]
        with av.open(path) as film:
            return [frame.to_ndarray() for frame in film.decode(video=0)][-1][:200]

    assert np.array_equal(last_frame("code:0"), last_frame("code:0"))
    assert not np.array_equal(last_frame("code:0"), last_frame("code:1"))
    with pytest.raises(InputError, match=r"codes, with speed and curvature, are code:0 \(.* code:3"):
        last_frame("code:4")


@pytest.mark.parametrize(("stage", "cause"), [("dreamer", "no route and no expert"), ("jepa-ac", "no poses")])
def test_data_that_a_family_cannot_learn_from_is_named(stage, cause, real_data, tmp_path):
    with pytest.raises(InputError, match=f"solidWhiteRight: has {cause}"):
        drivewm.train(stage, data=real_data / "dashcam", out=tmp_path, **SMOKE)


def test_an_untrained_family_names_the_command(tmp_path):
    with pytest.raises(InputError, match="run `drivewm train muzero"):
        drivewm.drive("muzero-policy", model=tmp_path)
