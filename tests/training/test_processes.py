import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from every_stage import train_each
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import drivewm
from drivewm.core.checkpoint import Run, read_tensors
from drivewm.training.config import STAGES

pytestmark = pytest.mark.slow
WAYS = {"copies": ["accumulate=2"], "shards": ["accumulate=2", "shard=true", "recompute=true"]}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(*arguments):
    loopback = ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "--nproc-per-node=2"]
    command = [sys.executable, "-m", "torch.distributed.run", *loopback, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | LOOPBACK, timeout=900)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, logs, run):
    folder = tmp_path_factory.mktemp("processes")
    train_each(logs, run, folder / "alone", WAYS["copies"])
    jobs = [[str(logs), str(run), str(folder / name), settings] for name, settings in WAYS.items()]
    torchrun(Path(__file__).with_name("every_stage.py"), json.dumps(jobs))
    return folder


def first_step(folder, stage):
    events = EventAccumulator(str(folder / stage / "tensorboard" / stage)).Reload()
    return [events.Scalars(name)[0].value for name in ("loss", "gradient_norm")]


def change(folder, stage, run):
    before, after = read_tensors(Run(run).path(stage)), read_tensors(Run(folder / stage).path(stage))
    return torch.cat(
        [(after[name] - before[name]).flatten() for name in before if before[name].is_floating_point()]
    )


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("stage", STAGES)
def test_two_processes_match_one(stage, way, trained, run):
    assert first_step(trained / way, stage) == pytest.approx(first_step(trained / "alone", stage), rel=1e-3)
    alone, together = change(trained / "alone", stage, run), change(trained / way, stage, run)
    assert (together - alone).norm() < 0.05 * alone.norm()


@pytest.mark.parametrize("stage", ["jepa", "world"])
def test_recomputing_changes_no_bit(stage, trained, logs, run, tmp_path):
    train_each(logs, run, tmp_path, ["accumulate=2", "recompute=true"], [stage])
    assert Run(tmp_path / stage).header(stage).identity == Run(trained / "alone" / stage).header(stage).identity


def test_accumulating_matches_one_pass_where_there_is_no_batch_norm(trained, logs, run, tmp_path):
    train_each(logs, run, tmp_path, [], ["policy"])
    assert first_step(tmp_path, "policy") == pytest.approx(first_step(trained / "alone", "policy"), rel=1e-4)


@pytest.mark.parametrize("stage", STAGES)
def test_every_stage_trains_in_bf16(stage, trained, logs, run, tmp_path):
    train_each(logs, run, tmp_path, ["accumulate=2", "precision=bf16"], [stage])
    assert first_step(tmp_path, stage)[0] == pytest.approx(first_step(trained / "alone", stage)[0], rel=0.1)


def test_a_batch_that_does_not_divide_is_refused(logs, tmp_path):
    with pytest.raises(drivewm.InputError, match=r"train.jepa.batch: a batch of 2 cannot be shared .* 3 passes"):
        drivewm.train("jepa", data=logs, out=tmp_path, config="smoke", overrides=["train.jepa.accumulate=3"])
