import subprocess
import sys

import numpy as np
import pytest
import torch

import drivewm
from drivewm.data.resampling import resampled_frame
from drivewm.training.config import STAGES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_trains_from_the_command_line(stage, logs, run, tmp_path):
    """In a process of its own, since accelerate keeps to the first device that a process trains on."""
    options = ["--data", logs, "--model", run, "--out", tmp_path, "--config", "smoke", "--device", "cuda"]
    subprocess.run(
        [sys.executable, "-m", "drivewm", "train", stage, *options, f"train.{stage}.precision=bf16"], check=True
    )
    assert (
        drivewm.inspect(tmp_path)["stages"][stage]["identity"] != drivewm.inspect(run)["stages"][stage]["identity"]
    )


def test_the_shipped_model_forecasts_as_on_the_cpu(logs):
    log, forecasts = drivewm.open_data(logs).logs[0], []
    for device in ("cpu", "cuda"):
        model = drivewm.load_model(device=device)
        state = model.observe_all([resampled_frame(log, index, model.rig) for index in (0, 5, 10)])
        forecasts.append(model.imagine(state, np.full((1, 4, 2), (5.0, 0.0))).occupancy)
    assert abs(forecasts[0] - forecasts[1]).mean() < 1e-3


def test_generating_and_driving_run(tmp_path):
    assert drivewm.generate(tmp_path, frames=2, device="cuda")["frames"] == 2
    assert drivewm.drive(limit=1, out=tmp_path / "drive", device="cuda", video=False)["route_completion"] > 50
