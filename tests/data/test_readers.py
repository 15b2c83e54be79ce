import json
import shutil

import av
import numpy as np
import pytest
from PIL import Image
from pyarrow import feather

import drivewm
from drivewm import InputError, open_data
from drivewm.core.boxes import points_in_boxes
from drivewm.core.geometry import poses_from_quaternions, transform_points, yaw_of
from drivewm.core.log import Log
from drivewm.data.clips import log_actions
from drivewm.data.nuscenes import index
from drivewm.data.nuscenes.names import official_split
from drivewm.data.nuscenes.writer import write_nuscenes
from drivewm.data.readers import open_corpus


def writable(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for folder in (target, *target.rglob("*")):
        folder.chmod(0o755)
    return target


@pytest.mark.parametrize(
    "name", ["kitti_raw", "kitti_odometry", "kitti_object", "kitti_tracking", "nuscenes", "av2"]
)
def test_every_reader_gives_the_same_axes_and_intensity(real_data, name):
    data = open_data(real_data / name)
    points = data.logs[0].points(len(data.logs[0]) - 1)
    ahead = points[(abs(points[:, 1]) < 1.5) & (abs(points[:, 0] - 7) < 2)]
    assert (data.format, points.dtype) == (name, np.float32)
    assert abs(np.median(ahead[:, 2])) < 0.25
    assert points[:, 3].min() >= 0 and 0.5 < points[:, 3].max() <= 1
    for camera in data.logs[0].rig.cameras[:1]:
        assert abs(camera.mount.yaw) < 0.05 and abs(camera.mount.roll) < 0.05 and 1.3 < camera.mount.z < 1.8


def test_nuscenes_boxes_hold_their_points(real_data):
    (log,) = open_data(real_data / "nuscenes").logs
    annotations = json.loads((real_data / "nuscenes/v1.0-mini/sample_annotation.json").read_text())
    assert points_in_boxes(log.points(0), log.boxes(0)).tolist() == [row["num_lidar_pts"] for row in annotations]
    assert len(log[0].images) == 6 and log.split == "train"
    assert log.caption(0).startswith("Parked truck, construction") and log.actions[0, 0] == pytest.approx(
        8.99, abs=0.01
    )


def test_the_official_splits_are_the_devkits():
    splits = pytest.importorskip("nuscenes.utils.splits")
    for version, prefix in (("v1.0-trainval", ""), ("v1.0-mini", "mini_")):
        for name in ("train", "val"):
            assert {official_split(version, scene) for scene in getattr(splits, prefix + name)} == {name}


def test_nuscenes_is_indexed_once_and_follows_the_disk(real_data, tmp_path, monkeypatch):
    root = writable(real_data / "nuscenes", tmp_path / "nuscenes")
    before = set(root.rglob("*"))
    open_data(root)
    assert set(root.rglob("*")) == before
    with monkeypatch.context() as patch:
        patch.setattr(index, "read_tables", None)
        next(root.glob("samples/CAM_BACK/*")).unlink()
        assert len(open_data(root).logs[0].rig.cameras) == 5
    (root / "v1.0-mini/ego_pose.json").write_text("[]")
    with pytest.raises(InputError, match=r"ego_pose\.json: has no row"):
        open_data(root)
    (root / "v1.0-mini/calibrated_sensor.json").unlink()
    with pytest.raises(InputError, match=r"calibrated_sensor\.json: No such file"):
        open_data(root)


def test_argoverse_boxes_hold_their_points(real_data):
    (log,) = open_data(real_data / "av2").logs
    table = feather.read_table(next(real_data.glob("av2/**/annotations.feather"))).to_pydict()
    for number, path in enumerate(sorted(real_data.glob("av2/**/lidar/*.feather"))):
        expected = [
            count
            for count, stamp in zip(table["num_interior_pts"], table["timestamp_ns"])
            if stamp == int(path.stem)
        ]
        assert points_in_boxes(log.points(number), log.boxes(number)).tolist() == expected


def test_kitti_raw_agrees_with_pykitti(real_data):
    theirs = pytest.importorskip("pykitti").raw(
        str(real_data / "kitti_raw"), "2011_09_26", "0001", frames=range(5)
    )
    (log,) = open_data(real_data / "kitti_raw").logs
    world_from_lidar = log.world_from_ego @ log.rig.lidar.mount.ego_from_sensor
    assert np.allclose(
        world_from_lidar, [fix.T_w_imu @ np.linalg.inv(theirs.calib.T_velo_imu) for fix in theirs.oxts], atol=1e-5
    )
    seen = log.rig.cameras[0].sees(log.points(0))
    rectified = transform_points(theirs.calib.T_cam0_velo, theirs.get_velo(0)[seen, :3])
    pixels = np.pad(rectified, ((0, 0), (0, 1)), constant_values=1) @ theirs.calib.P_rect_20.T
    ours = np.stack(log.rig.cameras[0].project(log.points(0)[seen])[:2], axis=1) - 0.5
    assert np.percentile(abs(ours - pixels[:, :2] / pixels[:, 2:]), 99) < 0.01
    assert (len(log), log.missing_frames) == (5, 103)


def test_kitti_odometry_agrees_with_pykitti(real_data):
    theirs = pytest.importorskip("pykitti").odometry(str(real_data / "kitti_odometry"), "00", frames=range(3))
    (log,) = open_data(real_data / "kitti_odometry").logs
    world_from_lidar, camera_from_lidar = (
        log.world_from_ego @ log.rig.lidar.mount.ego_from_sensor,
        theirs.calib.T_cam0_velo,
    )
    expected = np.linalg.inv(camera_from_lidar) @ theirs.poses @ camera_from_lidar
    assert np.allclose(np.linalg.inv(world_from_lidar[0]) @ world_from_lidar, expected, atol=1e-5)
    assert (log_actions(log)[:, 0] > 7).all()


def test_kitti_objects_have_difficulties_and_official_splits(real_data, tmp_path):
    root = writable(real_data / "kitti_object", tmp_path / "kitti")
    (root / "ImageSets").mkdir()
    (root / "ImageSets/train.txt").write_text("000000\n000002\n000003\n000009\n")
    (root / "ImageSets/val.txt").write_text("000001\r\n")
    corpus = open_corpus(root)
    ((training,), (held_out,)) = corpus.training, corpus.held_out
    assert (len(training.log), training.log.missing_frames, len(held_out.log)) == (3, 1, 1)
    assert held_out.log.boxes(0)[["label", "difficulty"]].tolist() == [(b"truck", 1), (b"car", 3), (b"cyclist", 3)]
    (root / "training/calib/000002.txt").unlink()
    with pytest.raises(InputError, match=r"000002\.txt: this frame's calibration is missing"):
        open_data(root)


def test_real_point_clouds(real_data):
    found = drivewm.inspect(real_data / "pointclouds/pcl")
    assert (found["format"], found["frames"], found["points"]) == ("scans", 2, 1771 + 112586)


def test_video_frames_are_the_same_in_any_order(real_data):
    (log,) = open_data(real_data / "dashcam").logs
    with av.open(real_data / "dashcam/solidWhiteRight.mp4") as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert len(log) == len(frames) == 221 and not log.has_poses
    assert all(np.array_equal(log.image(index, "front"), frames[index]) for index in (200, 3, 4, 10, 4, 220))


def test_a_csv_gives_a_video_its_poses(real_data, tmp_path):
    shutil.copyfile(real_data / "dashcam/solidWhiteRight.mp4", tmp_path / "trip.MP4")
    (tmp_path / "Trip.csv").write_text("time,speed,curvature\n0,10,0.01\n9,10,0.01\n")
    (log,) = open_data(tmp_path).logs
    assert np.allclose(log_actions(log), (10, 0.01)) and yaw_of(log.world_from_ego[-1]) == pytest.approx(0.88)
    (tmp_path / "Trip.csv").write_text("time,speed,curvature\n1700000000,10,0\n")
    with pytest.raises(InputError, match="its times run from"):
        open_data(tmp_path)


def test_mixed_data_sets_each_hold_something_out(real_data, logs):
    corpus = open_corpus([real_data / "kitti_tracking", logs])
    assert [span.log.name for span in corpus.held_out] == ["training/0001", "episode-00001"]
    with pytest.raises(InputError, match="overlaps"):
        open_corpus([logs, logs / "episode-00000"])


def test_argoverse_cameras_are_matched_by_time(real_data, tmp_path):
    folder = writable(next(real_data.glob("av2/sensor/val/*")), tmp_path / "log")
    (folder / "sensors/cameras/ring_front_center").mkdir(parents=True)
    for shade, sweep in zip((50, 200), sorted(folder.glob("sensors/lidar/*"))):
        Image.new("L", (4, 4), shade).save(
            folder / f"sensors/cameras/ring_front_center/{int(sweep.stem) + 10**7}.jpg"
        )
    (log,) = open_data(folder).logs
    (camera,) = log.rig.cameras
    assert (camera.focal_length, camera.mount.yaw) == pytest.approx((1776.04, 0), abs=0.02)
    assert log.image(1, camera.name).mean() == 200


def test_argoverse_needs_no_calibration_and_no_poses(real_data, tmp_path):
    folder = writable(next(real_data.glob("av2/sensor/val/*")), tmp_path / "log")
    (whole,) = open_data(folder).logs
    shutil.rmtree(folder / "calibration")
    (folder / "sensors/cameras/ring_rear_left").mkdir(parents=True)
    (log,) = open_data(folder).logs
    assert np.array_equal(log.points(1), whole.points(1)) and np.array_equal(log.boxes(1), whole.boxes(1))
    assert log.rig.lidar.mount.z == pytest.approx(whole.rig.lidar.mount.z, abs=0.01)
    assert log.guesses()["cameras_without_calibration"] == ["ring_rear_left"]
    (folder / "city_SE3_egovehicle.feather").unlink()
    assert len(open_data(folder).logs[0]) == 2


def test_each_nuscenes_picture_has_its_own_ego_pose(real_data, tmp_path):
    """The devkit's way: through the world, by the ego pose of the scan and then by that of the picture."""
    tables = {
        name: {row["token"]: row for row in json.loads(path.read_text())}
        for name in ("sample_data", "ego_pose", "calibrated_sensor")
        for path in [real_data / f"nuscenes/v1.0-mini/{name}.json"]
    }
    shot = next(row for row in tables["sample_data"].values() if "/CAM_FRONT_LEFT/" in row["filename"])
    ego, lens = (
        tables["ego_pose"][shot["ego_pose_token"]],
        tables["calibrated_sensor"][shot["calibrated_sensor_token"]],
    )
    world_from_ego, ego_from_optical = (
        poses_from_quaternions(np.array(row["rotation"]), np.array(row["translation"])) for row in (ego, lens)
    )
    (log,) = open_data(real_data / "nuscenes").logs
    camera, points = log[0].cameras["front_left"], log.points(0)[:, :3].astype(float)
    points = points[camera.sees(points)]
    optical = transform_points(np.linalg.inv(world_from_ego @ ego_from_optical) @ log.world_from_ego[0], points)
    expected = (optical @ np.array(lens["camera_intrinsic"]).T)[:, :2] / optical[:, 2:] + 0.5
    assert abs(np.stack(camera.project(points)[:2], axis=1) - expected).max() < 0.01
    fixed = Log.camera(log, 0, "front_left")
    assert np.median(abs(fixed.project(points)[0] - expected[:, 0])) > 20

    write_nuscenes(tmp_path, {"train": [log]})
    copy = open_data(tmp_path).logs[0].camera(0, "front_left")
    assert np.allclose(copy.mount.ego_from_sensor, camera.mount.ego_from_sensor, atol=1e-6)
