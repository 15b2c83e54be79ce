"""Fine-tuning on logs that cannot teach all that a model knows, and on logs with no labels."""

import shutil

import numpy as np
import pytest
import torch

import drivewm
from drivewm.api.config import SHIPPED
from drivewm.core.checkpoint import Run, read_tensors, rewrite_header
from drivewm.data.balance import with_share
from drivewm.data.clips import Clips
from drivewm.lidar.loading import load_detector
from drivewm.training.config import WORLD_MODEL_STAGES
from drivewm.training.model_labels import label_tracks
from drivewm.world.detection import as_kinds


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory, logs):
    """Logs with poses, scans and pictures, and nothing else."""
    folder = tmp_path_factory.mktemp("unlabelled") / "nuscenes"
    drivewm.export_nuscenes(folder, data=logs)
    for table in ("sample_annotation", "instance"):
        (folder / "v1.0-drivewm" / f"{table}.json").write_text("[]")
    return folder


@pytest.fixture
def tune(tmp_path, run, offline):
    def tune(stage, data, *overrides):
        options = {"out": tmp_path, "model": run, "config": "smoke", "steps": 2, "device": "cpu"}
        return drivewm.train(stage, data=data, overrides=[*offline, *overrides], **options)

    return tune


def test_every_stage_comes_through_with_its_abilities_measured(tune, unlabelled, tmp_path, run):
    result = tune("all", unlabelled)
    assert list(result["stages"]) == list(WORLD_MODEL_STAGES[1:])
    assert result["model_labelled_logs"] == 2
    assert {"signals accuracy", "policy speed_error", "tokenizer drivable_iou"} < set(result["abilities"])
    loss = result["abilities"]["world token_loss"]
    assert loss["after"] != loss["before"] == pytest.approx(loss["after"], rel=0.1)
    assert drivewm.load_model(tmp_path).rig == drivewm.load_model(run).rig
    assert "dreamer" in result["left_out"] and Run(tmp_path).has("video-jepa")


def test_one_stage_brings_along_all_that_still_fits(tune, logs, tmp_path, run):
    assert {"paths", "casting", "policy"} == set(tune("world", logs)["left_out"])
    tuned = Run(tmp_path)
    assert tuned.identity("decoder") == Run(run).identity("decoder") and tuned.has("signals")
    tune("decoder", logs)
    assert tuned.config("decoder")["start"] == Run(run).header("decoder").identity


def test_the_lidar_is_retrained_apart_from_the_camera(tune, logs, tmp_path, run):
    assert not {"signals", "decoder"} & set(tune("all", logs, "fine_tune.keep=camera")["stages"])
    old, new = (read_tensors(Run(folder).path("tokenizer")) for folder in (run, tmp_path))
    assert {name.split(".")[0] for name in old if not torch.equal(old[name], new[name])} == {"bev"}
    assert Run(tmp_path).header("decoder").identity == Run(run).header("decoder").identity


@pytest.mark.parametrize(("own", "others"), [(10, 1000), (1000, 10), (0, 10)])
def test_simulated_logs_get_their_share_however_few_they_are(own, others):
    clips = with_share(Clips([("own", np.zeros((own, 1))), ("other", np.zeros((others, 1)))]), {"own"}, 0.25)
    assert len(clips.parts[0][1]) / len(clips) == pytest.approx(0.25 * bool(own), abs=0.01)


def test_model_labelled_tracks_follow_kittis(real_data):
    (log,) = drivewm.open_data(real_data / "kitti_tracking").logs
    labels, pairs = label_tracks(load_detector(SHIPPED, "objects"), log), []
    for index in range(len(log)):
        truth, found = as_kinds(log.boxes(index)), labels["box"][labels["frame"] == index]
        gaps = np.linalg.norm(truth["centre"][:, None, :2] - found["centre"][:, :2], axis=2)
        near = gaps.min(1) < 1.5
        pairs += zip(truth["track"][near].tolist(), found["track"][gaps.argmin(1)[near]].tolist())
    assert len(pairs) > 150 and len(set(pairs)) < 1.5 * len({true for true, _ in pairs})


def test_a_run_of_the_first_release_resumes(tmp_path, logs):
    """Its checkpoints lack the settings that came later."""
    options = {"data": logs, "out": tmp_path, "config": "smoke", "device": "cpu"}
    identity = drivewm.train("jepa", **options)["stages"]["jepa"]["identity"]
    header, path = Run(tmp_path).header("jepa"), Run(tmp_path).path("jepa")
    del header.provenance.config["model"]["voxels"]["levelled"]
    rewrite_header(shutil.copy(path, tmp_path / "old"), path, header)
    assert drivewm.train("jepa", **options)["stages"]["jepa"]["identity"] == identity
