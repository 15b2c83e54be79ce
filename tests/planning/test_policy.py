"""The imitation policy, and learning from an agent's own driving."""

import numpy as np
import pytest
import torch

import drivewm
from drivewm.api.config import SHIPPED
from drivewm.core.checkpoint import Run, read_tensors
from drivewm.data.balance import with_failures_repeated
from drivewm.data.clips import Clips
from drivewm.planning.policy_network import chosen_speed


def test_a_lower_quantile_brakes_in_doubt():
    logits = torch.tensor([[0.4, 0, 0, 0, 0, 0, 0, 0, 0.6, 0], [0, 0, 0, 0, 0, 1, 0, 0, 0, 0]]).log()
    assert chosen_speed(logits, 0.3).tolist() == pytest.approx([0, 4.8])
    assert chosen_speed(logits, 0.7).tolist() == pytest.approx([8, 5.2])


def test_the_experts_advice_is_what_it_then_does(tmp_path):
    drivewm.collect(tmp_path, config="smoke", limit=1, overrides=["collect.mistake_share=0"])
    (log,) = drivewm.open_data(tmp_path).logs
    route, advice = log.advice()
    middles = (log.world_from_ego @ (1.43, 0, 0, 1))[:, :2]
    assert np.allclose(route.pose_at(advice["progress"].astype(float))[0], middles, atol=0.5)
    assert advice["wanted_speed"][0] > 5 and advice["speed"][0] == 0
    assert advice["speed"][-1] == pytest.approx(advice["wanted_speed"][-1], abs=1.5)
    assert log.failures().mean() < 0.15


def test_failures_of_another_agent_are_marked_and_drawn_more_often(tmp_path, street):
    from drivewm.core.hazards import Obstacle
    from drivewm.core.scenario_file import ScenarioFile

    routes = tmp_path / "routes.json"
    routes.write_text(ScenarioFile(scenarios=(street(Obstacle(at=45)),)).model_dump_json(exclude_none=True))
    result = drivewm.collect(
        tmp_path / "logs", agent="blind", routes=routes, config="smoke", overrides=["collect.longest_s=12"]
    )
    (log,) = drivewm.open_data(tmp_path / "logs").logs
    (crash, *_), failures = log.header.episode["infractions"], log.failures()
    assert failures[np.searchsorted(log.times, crash - 1)] and not failures[0]
    assert result["failure_frames"] == failures.sum()
    clips = Clips([(log, np.arange(len(log))[:, None])])
    assert len(with_failures_repeated(clips, 3)) == len(log) + 2 * failures.sum()


def test_the_loop_of_driving_and_retraining(tmp_path, run, logs, offline):
    own, better, smoke = tmp_path / "own", tmp_path / "better", {"config": "smoke", "device": "cpu"}
    drivewm.collect(own, agent="planner", model=run, seed=1, **smoke)
    for stage in ("signals", "paths", "policy"):
        drivewm.train(stage, data=[logs, own], model=run, out=better, overrides=offline, **smoke)
        assert Run(better).header(stage).identity != Run(run).header(stage).identity
    assert drivewm.collect(tmp_path / "again", agent="policy", model=better, limit=1, **smoke)["frames"] > 10


def test_an_agent_cannot_be_recorded_with_other_sensors(tmp_path):
    with pytest.raises(drivewm.InputError, match="has sensors that the config's rig lacks"):
        drivewm.collect(tmp_path, agent="planner", config="smoke")


def test_fine_tuning_the_shipped_policy_moves_every_tensor(tmp_path):
    drivewm.collect(tmp_path / "logs", limit=2, overrides=["rig.rate_hz=2", "collect.longest_s=6"])
    schedule = ["train.policy={steps: 2, batch: 8, weight_decay: 0}"]
    drivewm.train(
        "policy", data=tmp_path / "logs", model="tiny", out=tmp_path / "run", overrides=schedule, device="cpu"
    )
    before, after = (read_tensors(run.path("policy")) for run in (SHIPPED, Run(tmp_path / "run")))
    assert all(0 < (before[name] - after[name]).abs().max() < 0.03 for name in before)
