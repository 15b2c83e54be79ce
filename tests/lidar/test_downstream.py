import json
import shutil

import numpy as np
import pytest
import torch
import yaml

import drivewm
from drivewm import InputError, open_data
from drivewm.core.checkpoint import Run, read_tensors
from drivewm.data.nuscenes.writer import box_rows
from drivewm.lidar.centre_ap import centre_average_precisions
from drivewm.lidar.loading import load_jepa
from drivewm.lidar.scans import prepare_scan


@pytest.fixture(scope="module")
def exported(logs, tmp_path_factory):
    root = tmp_path_factory.mktemp("export") / "nuscenes"
    drivewm.export_nuscenes(root, data=logs)
    return root


def devkit_scores(root, submission, folder):
    evaluate = pytest.importorskip("nuscenes.eval.detection.evaluate")
    data = evaluate.NuScenes("v1.0-drivewm", str(root), verbose=False)
    config = evaluate.config_factory("detection_cvpr_2019")
    return evaluate.DetectionEval(
        data, config, str(submission), "drivewm_val", str(folder), verbose=False
    ).evaluate()[0]


def test_an_exported_log_reads_back(logs, exported):
    original, copy = open_data(logs).logs[1], open_data(exported).logs[1]
    assert (len(copy), copy.split, copy.labelled()[:3].tolist()) == (len(original), "val", [0, 5, 10])
    assert np.allclose(copy.points(7), original.points(7), atol=1e-4)
    assert np.allclose(copy.world_from_ego, original.world_from_ego)
    assert np.allclose(copy.boxes(10)["centre"], original.boxes(10)["centre"], atol=1e-4)
    assert np.allclose(
        copy.rig.cameras[0].project(copy.points(0)[:9]),
        original.rig.cameras[0].project(copy.points(0)[:9]),
        rtol=1e-3,
    )
    assert abs(copy.image(7, "front").astype(int) - original.image(7, "front")).mean() < 5
    with pytest.raises(InputError, match="already exists"):
        drivewm.export_nuscenes(exported, data=logs)


def test_the_devkit_scores_a_submission(run, exported, tmp_path):
    written = drivewm.export_submission(tmp_path / "boxes.json", data=exported, model=run, split="val")
    assert written["boxes"] > 0
    assert 0 <= devkit_scores(exported, tmp_path / "boxes.json", tmp_path).mean_ap < 0.2  # six steps of training


def test_our_average_precision_is_the_devkits(exported, tmp_path):
    log, rng, frames, results = open_data(exported).logs[1], np.random.default_rng(0), [], {}
    table = json.loads((exported / "v1.0-drivewm/sample_annotation.json").read_text())
    for index, token in log.samples().items():
        labels, hit = log.boxes(index), [row["num_lidar_pts"] > 0 for row in table if row["sample_token"] == token]
        labels = labels[np.array(hit) & (labels["label"] == b"car") & (np.hypot(*labels["centre"].T[:2]) < 50)]
        found = np.repeat(labels, 2)
        found["centre"][:, :2] += rng.normal(0, 0.7, (len(found), 2))
        found["score"] = rng.random(len(found))
        found = found[np.hypot(*found["centre"].T[:2]) < 50]
        frames.append((labels, found))
        rest = {"sample_token": token, "velocity": [0, 0], "attribute_name": "", "detection_name": "car"}
        rows = zip(box_rows(found, log.world_from_ego[index]), found["score"].tolist())
        results[token] = [row | rest | {"detection_score": score} for row, score in rows]
    (tmp_path / "boxes.json").write_text(json.dumps({"meta": {}, "results": results}))
    ours = centre_average_precisions(frames, ["car"])["car"]
    assert 20 < ours < 90
    assert ours == pytest.approx(
        100 * devkit_scores(exported, tmp_path / "boxes.json", tmp_path).mean_dist_aps["car"], abs=0.01
    )


@pytest.mark.parametrize(
    ("preset", "data", "count"), [("kitti", "kitti_object", 72), ("nuscenes", "nuscenes", 142)]
)
@pytest.mark.needs("spconv")
def test_exported_weights_give_our_features_in_spconv(real_data, tmp_path, one_thread, preset, data, count):
    from benchmarks.spconv_backbone import SpconvBackbone

    lower, upper = (
        ([0, -12.8, -3], [25.6, 12.8, 1]) if preset == "kitti" else ([-12.8, -12.8, -5], [12.8, 12.8, 3])
    )
    small = [f"jepa.voxels.lower={lower}", f"jepa.voxels.upper={upper}", "train.jepa.batch=1"]
    drivewm.train("jepa", data=real_data / data, out=tmp_path, config=preset, overrides=small, steps=2)
    result = drivewm.export_openpcdet(tmp_path / "export", model=tmp_path)
    tensors = torch.load(result["weights"], weights_only=True)["model_state"]
    settings = yaml.safe_load((tmp_path / "export/backbone.yaml").read_text())
    assert len(tensors) == count and settings["DATA_CONFIG"]["POINT_CLOUD_RANGE"] == lower + upper

    ours = load_jepa(Run(tmp_path))
    features = settings["DATA_CONFIG"]["POINT_FEATURE_ENCODING"]["used_feature_list"]
    theirs = SpconvBackbone(
        ours.config.voxels.shape, len(features), "Res" in settings["MODEL"]["BACKBONE_3D"]["NAME"]
    )
    theirs.load_state_dict({name.removeprefix("backbone_3d."): tensor for name, tensor in tensors.items()})
    scan = prepare_scan(open_data(real_data / data).logs[0], 0, ours.config.voxels)
    with torch.no_grad():
        for training in (False, True):  # two steps leave the running statistics too wide to show small errors
            expected = ours.encoder.train(training)(scan.voxels)
            torch.testing.assert_close(theirs.train(training)(*scan.voxels), expected, atol=1e-4, rtol=1e-4)
    assert expected.max() > 1

    # The encoder was fed the file's own numbers, as OpenPCDet will feed them.
    raw = np.fromfile(sorted((real_data / data).rglob("*.bin"))[0], "f4").reshape(-1, len(features))[:, :4]
    assert abs(raw[:, None] - scan.points[:3, :4]).max(2).min(0).max() < 1e-3


def test_a_narrow_backbone_is_not_exported(run, tmp_path):
    with pytest.raises(InputError, match=r"jepa.channels=\[16,32,64,64,128\]"):
        drivewm.export_openpcdet(tmp_path, model=run)


def test_eval_pairs_scratch_and_pretrained(run, logs, tmp_path):
    result = drivewm.eval_lidar(
        data=logs, model=run, out=tmp_path, fractions=[0.5], seeds=2, config="smoke", steps=2
    )
    rows = {
        name: (row["labelled_frames"], len(row["map"]["gain_for_each_seed"]))
        for name, row in result["detection"].items()
    }
    assert rows == {"fine-tuned on 50% of the labels": (30, 2), "frozen probe on 50% of the labels": (30, 2)}
    pretrained = read_tensors(Run(run).path("jepa"))["encoder.conv2.0.0.weight"]
    distance = {
        name: (read_tensors(tmp_path / f"{name}-0/detector.safetensors")["backbone.conv2.0.0.weight"] - pretrained)
        .abs()
        .max()
        for name in ("probe-0.5-pretrained", "tuned-0.5-pretrained")
    }
    assert distance["probe-0.5-pretrained"] == 0 < distance["tuned-0.5-pretrained"] < 0.01
    assert not (tmp_path / "tuned-0.5-scratch-0/jepa.safetensors").exists()
    assert (tmp_path / "lidar.html").read_text().count("data:image/png") == 6


def test_kitti_gets_its_own_average_precision(real_data, tmp_path):
    options = {"data": real_data / "kitti_tracking", "out": tmp_path, "config": "smoke"}
    figures = drivewm.train("detector", overrides=["detector.pretrained=false"], **options)["stages"]["detector"][
        "held_out"
    ]
    assert {"map", "kitti_ap_r40_car_3d_moderate", "kitti_ap_r40_car_bev_hard"} <= set(figures)


def test_collapse_stops_training(logs, tmp_path, monkeypatch):
    monkeypatch.setattr("drivewm.lidar.jepa.health", lambda embeddings: {"embedding_variance": torch.tensor(1e-4)})
    with pytest.raises(InputError, match="jepa collapsed: embedding_variance"):
        drivewm.train("jepa", data=logs, out=tmp_path, config="smoke")
    assert not Run(tmp_path).path("jepa").exists()


@pytest.mark.parametrize("name", ["1.bin", "5.bin"], ids=["training", "held out"])
def test_a_truncated_scan_is_skipped_and_named(real_data, tmp_path, capsys, name):
    for number, source in enumerate(sorted(real_data.glob("kitti_object/training/velodyne/*"))):
        shutil.copyfile(source, tmp_path / f"{number}.bin")
    (tmp_path / name).write_bytes(b"\0" * 30)
    drivewm.train("jepa", data=tmp_path, out=tmp_path / ".run", config="smoke")
    assert capsys.readouterr().err.count(f"{name}: truncated scan") == 1


def test_missing_poses_are_refused_before_any_stage_trains(real_data, tmp_path):
    with pytest.raises(InputError, match="has no poses"):
        drivewm.train("all", data=real_data / "kitti_object", out=tmp_path, config="smoke")
    assert not list(tmp_path.iterdir())
