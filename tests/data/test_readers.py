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
from drivewm.core.geometry import transform_points, yaw_of
from drivewm.data.clips import log_actions
from drivewm.data.nuscenes import index
from drivewm.data.nuscenes.names import official_split
from drivewm.data.readers import open_corpus
from drivewm.data.telemetry import read_telemetry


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


@pytest.fixture
def cloud():
    """A floor 1.5 m below the sensor, and a post."""
    rng = np.random.default_rng(0)
    floor = rng.uniform((-10, -10, -1.52, 0), (10, 10, -1.48, 255), (500, 4))
    return np.concatenate([floor, [[3, 1, 0.5, 255], [0, 0, 0, 0], [np.nan, 0, 1, 0]]]).astype("f4")


@pytest.mark.parametrize("suffix", [".bin", ".npy", ".PCD", ".ply"])
def test_loose_scans_read_alike(tmp_path, cloud, suffix):
    rows = "".join(" ".join(map(str, row)) + "\n" for row in cloud)
    pcd = "VERSION 0.7\nFIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\n"
    pcd += f"WIDTH {len(cloud)}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(cloud)}\nDATA ascii\n"
    ply = f"ply\nformat ascii 1.0\nelement vertex {len(cloud)}\n"
    ply += "".join(f"property float {name}\n" for name in ("x", "y", "z", "scalar_Intensity")) + "end_header\n"
    path = tmp_path / f"scan{suffix}"
    if suffix in (".bin", ".npy"):
        cloud.tofile(path) if suffix == ".bin" else np.save(path, cloud)
    else:
        path.write_text((pcd if suffix == ".PCD" else ply) + rows)
    points = open_data(tmp_path).logs[0].points(0)
    assert len(points) == 501 and points[-1] == pytest.approx([3, 1, 2, 1], abs=0.011)
    path.write_bytes(path.read_bytes()[:4001])
    with pytest.raises(InputError, match=path.name):
        open_data(tmp_path)


def test_scans_with_other_columns_need_saying(tmp_path, cloud):
    for name in ("10.bin", "9.bin"):
        np.pad(cloud[:500] + int(name[:-4]) * np.array([1, 0, 0, 0], "f4"), ((0, 0), (0, 1))).tofile(
            tmp_path / name
        )
    with pytest.raises(InputError, match="set `columns:`"):
        open_data(tmp_path)
    (tmp_path / "scans.yaml").write_text("columns: 5\nmount: {z: 1, yaw: 3.14159265}")
    assert open_data(tmp_path).logs[0].points(0)[:, :3].mean(0) == pytest.approx([-9, 0, -0.5], abs=0.7)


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


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffTime,SPEED,Curvature\r\n0,10,0.01\r\n\r\n1.5,5,-0.02\r\n,,\r\n",
        "My trip\ncurvature;note;Time (s);Speed [km/h]\n0,01;a;0;36\n-0,02;b;1,5;18\n",
        'time_ms\tspeed_mps\tcurvature\tspeed_limit\n1500\t"5"\t-0.02\t9\n0\t10\t0.01\t9',
    ],
)
def test_telemetry_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert np.allclose(read_telemetry(tmp_path / "a.csv"), [[0, 10, 0.01], [1.5, 5, -0.02]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,speed\n0,1", "no header row"),
        ("time,speed (knots),curvature\n0,1,0", "unknown unit"),
        ("time,speed,curvature\n0,1,5,0", "line 2: 4 cells under a header of 3"),
        ("time,speed,curvature\n0,fast,0", "line 2: could not convert"),
        ("time,speed,curvature\n0,120,0", "line 2: speed must be within"),
    ],
)
def test_bad_telemetry_is_named(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=f"a.csv.*{cause}"):
        read_telemetry(tmp_path / "a.csv")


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
