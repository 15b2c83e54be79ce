import numpy as np
import odometry_drift
import pytest

import drivewm
from drivewm import InputError, open_data
from drivewm.core.boxes import points_in_boxes
from drivewm.core.geometry import transform_points
from drivewm.data.clips import log_actions


@pytest.fixture
def kitti(real_data):
    return real_data / "kitti_tracking"


@pytest.fixture
def copy(kitti, tmp_path):
    """The first four frames, to damage."""
    for path in kitti.rglob("*.*"):
        if path.suffix == ".txt" or int(path.stem) < 4:
            target = tmp_path / path.relative_to(kitti)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(path.read_bytes())
    return tmp_path / "training"


def test_known_totals(kitti):
    found = drivewm.inspect(kitti)
    assert (found["format"], found["logs"], found["frames"], found["boxes"]) == ("kitti_tracking", 1, 31, 247)
    assert found["points"] == sum(path.stat().st_size for path in kitti.rglob("*.bin")) // 16
    assert found["distance_m"] == pytest.approx(33, abs=1)


def test_speed_and_curvature_match_the_imu(kitti):
    oxts = np.loadtxt(kitti / "training/oxts/0001.txt")[:30]
    speed, curvature = log_actions(open_data(kitti).logs[0]).T
    assert speed.mean() == pytest.approx(oxts[:, 8].mean(), rel=0.05)  # the sensors ran a little under 10 Hz
    assert abs(speed * curvature - oxts[:, 22]).mean() < 0.005


def test_the_road_is_at_zero_and_boxes_hold_their_cars(kitti):
    frame = open_data(kitti).logs[0][0]
    ahead = frame.points[(abs(frame.points[:, 1]) < 1) & (abs(frame.points[:, 0] - 7) < 2)]
    assert abs(np.median(ahead[:, 2])) < 0.15
    turned = frame.boxes.copy()
    turned["yaw"] += 0.5
    assert points_in_boxes(frame.points, frame.boxes).sum() > 1.3 * points_in_boxes(frame.points, turned).sum()


def test_the_camera_projects_boxes_into_their_labelled_rectangles(kitti):
    log = open_data(kitti).logs[0]
    (camera,), lines = log.rig.cameras, (kitti / "training/label_02/0001.txt").read_text().splitlines()
    rows = [fields for fields in map(str.split, lines) if fields[0] == "0" and fields[2] != "DontCare"]
    x, y, z = transform_points(np.linalg.inv(camera.mount.ego_from_sensor), log.boxes(0)["centre"]).T
    pixels = camera.principal_point - camera.focal_length * np.stack([y / x, z / x], axis=1)
    middles = np.array([row[6:10] for row in rows], dtype=float).reshape(-1, 2, 2).mean(1)
    assert abs(pixels - middles)[x > 20].max() < 5


def test_text_as_windows_saves_it_reads_the_same(copy):
    clean = drivewm.inspect(copy)
    for path in copy.rglob("*.txt"):
        path.write_bytes(
            b"\xef\xbb\xbf" + path.read_bytes().upper().replace(b" ", b"\t").replace(b"\n", b"\r\n\r\n")
        )
    assert drivewm.inspect(copy) == clean


def test_missing_frames_and_bad_points_are_left_out(copy):
    (copy / "image_02/0001/000002.png").unlink()
    np.array([[1, 2, 3, 0], [np.nan, 0, 0, 0]], "f4").tofile(copy / "velodyne/0001/000000.bin")
    (log,) = open_data(copy).logs
    assert log.times.tolist() == [0, 0.1, 0.3]
    assert len(log.points(0)) == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("velodyne/0001/000001.bin", b"\0" * 30, "000001.bin: truncated"),
        ("calib/0001.txt", b"P2: 1 2 3", "0001.txt, line 1: expected 9 or 12"),
        ("calib/0001.txt", b"", "no line starts with P2"),
        ("oxts/0001.txt", b"1 " * 30, "1 poses, but frame 3 exists"),
        ("oxts/0001.txt", b"nan " * 30, "not finite"),
        ("label_02/0001.txt", b"0,1,Car", "line 1: expected 17 fields"),
        ("image_02/0001/000000.png", b"no", "000000.png"),
    ],
)
def test_damage_is_named(copy, name, content, cause):
    (copy / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        drivewm.inspect(copy)


def test_odometry_drifts_less_than_two_percent_on_a_log_that_starts_at_speed(kitti):
    pytest.importorskip("small_gicp")
    figures = odometry_drift.measure(kitti)
    assert figures["drift_percent"] < 2 and figures["length_error_percent"] < 0.5
