"""Files as each released version wrote them. They never change: a new version gets a new folder."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import drivewm
from drivewm.core.checkpoint import Run
from drivewm.data.fingerprints import fingerprint
from drivewm.lidar.embedding import scan_embedding
from drivewm.lidar.loading import load_jepa

V1 = Path(__file__).with_name("v1")


def test_a_log_opens_whole():
    (log,) = drivewm.open_data(V1 / "log").logs
    frames = [log[index] for index in range(len(log))]
    assert [frame.time for frame in frames] == [0, 0.5, 1]
    for frame in frames:
        assert (
            frame.images["front"].shape[:2]
            == frame.depths["front"].shape
            == frame.semantics["front"].shape
            == (16, 32)
        )
        assert abs(np.median(frame.points[:, 2])) < 0.5 and len(frame.road) and frame.caption
        assert b"cyclist" in frame.boxes["label"]
    assert log.situation(0).weather == ("wet", "dusk") and log.controls.shape == (22, 3)
    assert len(log.advice()[1]) == len(log.failures()) == 3


def test_a_checkpoint_opens_and_runs():
    header = Run(V1 / "run").header("jepa")
    assert (header.step, header.provenance.stage) == (6, "jepa")
    embedding = scan_embedding(load_jepa(Run(V1 / "run")), drivewm.open_data(V1 / "log").logs[0], 0)
    assert float(embedding.sum(dtype=np.float32)) == pytest.approx(101.6, rel=1e-2)


@pytest.mark.parametrize("name", ["scenarios.json", "routes.xml"])
def test_scenarios_open(name):
    (scenario,) = drivewm.load_routes(V1 / name)
    assert [hazard.kind for hazard in scenario.hazards] == ["replay", "cut_in", "merge"]
    assert scenario.hazards[0].actors[0].path[-1] == (2, 20, 0, 1.5) and scenario.hazards[1].gap == 8
    assert scenario.weather_at(1).condition == "rain" and scenario.traffic.vehicles == 3


def test_results_score_and_report(tmp_path):
    assert drivewm.score(V1 / "drive" / "results.json")["driving_score"] == pytest.approx(100 * 0.6**3)
    assert drivewm.compare([V1 / "drive"], out=tmp_path)["agents"]["blind"]["driving_score"][
        "mean"
    ] == pytest.approx(21.6)


@pytest.mark.parametrize(
    "name", ["log/recording.json", "scenarios.json", "drive/results.json", "run/jepa.safetensors"]
)
def test_a_later_version_is_refused(name, tmp_path):
    path = shutil.copytree(V1, tmp_path / "later") / name
    path.write_bytes(
        path.read_bytes().replace(b'"version": 1', b'"version": 9').replace(rb"version\":1", rb"version\":9")
    )
    with pytest.raises(drivewm.InputError, match="version 9 needs a newer drivewm"):
        drivewm.inspect(path.parent if "log" in name else path)


def test_a_log_keeps_the_fingerprint_that_stored_runs_know_it_by():
    assert fingerprint(drivewm.open_data(V1 / "log").logs[0]) == "c1218876f5560bc8"
