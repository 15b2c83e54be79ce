import itertools
import json

import numpy as np
import pytest
import torch
import yaml
from scipy.linalg import sqrtm

import drivewm
from drivewm.api.eval_world import PARTS
from drivewm.core.settings import PRESETS
from drivewm.data.clips import Span, log_actions
from drivewm.evaluation.world.actions import manoeuvre_of
from drivewm.evaluation.world.parts import MEASURES
from drivewm.evaluation.world.registration import action_between_maps
from drivewm.evaluation.world.video import flicker, frechet_distance
from drivewm.lidar.config import VoxelConfig
from drivewm.lidar.occupancy import occupancy
from drivewm.sim.narration import phrases
from drivewm.world.commands import MANOEUVRES, actions_for


def test_frechet_distance_is_the_textbooks():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(50, 4)) @ rng.normal(size=(4, 4)), 1 + rng.normal(size=(70, 4))
    a, b = np.cov(first.T), np.cov(second.T)
    expected = np.sum((first.mean(0) - second.mean(0)) ** 2) + np.trace(a + b - 2 * sqrtm(a @ b).real)
    assert frechet_distance(torch.tensor(first), torch.tensor(second)) == pytest.approx(expected)


def test_flicker_counts_only_where_the_real_video_rests():
    real = torch.zeros(1, 2, 3, 8, 8)
    real[0, 1, :, :2] = 1
    assert flicker(real, real) == 0
    assert flicker(real + torch.tensor([0, 2 / 127.5]).view(2, 1, 1, 1), real) == pytest.approx(2)


@pytest.mark.parametrize(("name", "speed"), [*itertools.product(MANOEUVRES, [4, 7])])
def test_the_judge_names_each_command(name, speed):
    assert manoeuvre_of(actions_for(name, speed, 6, 0.5), speed, 0.5) == name


def test_registration_finds_the_true_speed(tmp_path):
    drivewm.collect(tmp_path, limit=1, overrides=["rig.rate_hz=2", "collect.longest_s=8"])
    log, grid = drivewm.open_data(tmp_path).logs[0], VoxelConfig().bev_grid(2)
    maps = [
        occupancy(log.points(index), grid).astype(np.float32) for (index,) in Span(log, 0, len(log)).clips(1, 1)
    ]
    found = np.array([action_between_maps(*pair, grid, 0.5) for pair in itertools.pairwise(maps)])
    assert np.median(abs(found - log_actions(log))[:, 0]) < 0.5 < found[:, 0].std()


def test_no_test_wording_is_a_training_phrase():
    trained = json.dumps(phrases())
    wordings = yaml.safe_load((PRESETS.parent / "evaluation/world/wordings.yaml").read_bytes())
    tested = [phrase for group in wordings.values() for choices in group.values() for phrase in choices]
    assert len(tested) > 60 and [phrase for phrase in tested if phrase in trained] == []


@pytest.mark.slow
def test_every_part_runs_on_the_shipped_weights_and_a_rerun_reuses_them(tmp_path, monkeypatch):
    monkeypatch.setattr("drivewm.world.text.embed_captions", lambda texts, *_: torch.ones(len(texts), 2, 512))
    options = {
        "out": tmp_path,
        "samples": 1,
        "limit": 7,
        "overrides": ["sampling.passes=1", "sampling.decoder_steps=1"],
    }
    result = drivewm.eval_world(**options)
    assert tuple(MEASURES) == PARTS and [part for part in PARTS if "skipped" in result[part]] == ["video"]
    assert result["video"]["skipped"].startswith("too few frames for a Fréchet distance")
    assert not [name for name in result["video"] if name.startswith("frechet")]
    assert result["forecast"]["drivable_iou"] > 0.6 and "flicker_of_preview" in result["video"]
    monkeypatch.setattr("drivewm.evaluation.world.parts.measure", None)
    assert drivewm.eval_world(**options) == result


def test_a_skipped_part_says_what_is_lacking(real_data, tmp_path):
    parts = [part for part in PARTS if part != "hazards"]  # which needs no data
    result = drivewm.eval_world(data=real_data / "kitti_tracking", out=tmp_path, parts=parts)
    reasons = {part: result[part]["skipped"] for part in parts}
    assert reasons.pop("forecast").startswith("needs 9 held-out frames 0.5 s apart, over 4 s; the longest")
    assert "labelled with its weather" in reasons.pop("weather")
    for part, reason in reasons.items():
        assert ("drivewm collect" if part in ("reactions", "risk", "mining") else "the longest held-out") in reason
