"""The shipped weights on real scans, which they were not trained on."""

import shutil

import numpy as np
import pytest

import drivewm
from drivewm.api.config import SHIPPED
from drivewm.core.forecast import KINDS
from drivewm.data.clips import log_actions
from drivewm.data.resampling import resampled_frame
from drivewm.world.context import plan_for


@pytest.fixture(scope="module")
def kitti(real_data):
    return drivewm.open_data(real_data / "kitti_tracking").logs[0]


@pytest.fixture(scope="module")
def model():
    return drivewm.load_model(device="cpu")


def test_any_frame_gives_boxes_and_features(model, kitti):
    boxes, features, grid = model.detect(kitti[0]), model.embed(kitti[0]), model.embedding_grid
    assert set(boxes["label"].astype(str)) <= set(KINDS) and (np.diff(boxes["score"]) <= 0).all()
    nearest = kitti.boxes(0)[kitti.boxes(0)["centre"][:, 0].argmin()]
    found = boxes[np.linalg.norm(boxes["centre"] - nearest["centre"], axis=1).argmin()]
    assert found["label"] == b"vehicle"
    np.testing.assert_allclose(
        [*found["centre"], *found["size"]], [*nearest["centre"], *nearest["size"]], atol=0.7
    )
    assert features.shape[1:] == (grid.rows, grid.columns)
    np.testing.assert_allclose(np.linalg.norm(features, axis=0), 1, atol=1e-4)


def test_a_run_without_the_objects_stage_detects_with_its_tokenizer(kitti, tmp_path):
    shutil.copytree(SHIPPED.folder, tmp_path / "run", ignore=shutil.ignore_patterns("objects.*"))
    model = drivewm.load_model(tmp_path / "run", device="cpu")
    assert (model.detect(kitti[0])["label"] == b"vehicle").any()
    assert np.array_equal(
        model.detect(kitti[0]), model.perception.see([resampled_frame(kitti, 0, model.rig)]).objects[0]
    )


def test_eval_lidar_counts_every_labelled_vehicle(real_data, tmp_path):
    options = {"out": tmp_path, "mode": "none", "overrides": ["train.jepa.held_out=1"], "device": "cpu"}
    vehicles = drivewm.eval_lidar(data=real_data / "kitti_tracking", **options)["objects"]["vehicle"]
    assert vehicles["labels"] == 119 and min(vehicles["recall"], vehicles["precision"]) >= 0.85


def test_recorded_actions_follow_the_poses_and_then_hold(kitti):
    actions = plan_for("recorded", kitti, 10, 0.0, 6, 0.5)
    np.testing.assert_allclose(actions[:4, 0], log_actions(kitti)[10:, 0].reshape(4, 5).mean(1), atol=0.02)
    assert (actions[4:] == actions[3]).all()


def test_generate_follows_a_log_and_needs_one(real_data, tmp_path):
    options = {"action": "Recorded", "frames": 1, "overrides": ["sampling.passes=1", "sampling.decoder_steps=0"]}
    assert drivewm.generate(tmp_path, data=real_data / "kitti_tracking", **options)["frames"] == 1
    with pytest.raises(drivewm.InputError, match="follows a log's poses, and there is no --data"):
        drivewm.generate(tmp_path, **options)
