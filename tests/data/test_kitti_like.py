"""Other people's data in KITTI's layouts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from streets import scan, street

import drivewm
from drivewm import InputError, open_data
from drivewm.core.geometry import pose
from drivewm.data.kitti.text import read_times

LENS, AXES = "700 0 620 0 0 700 180 0 0 0 1 0", "0 -1 0 0 0 0 -1 0 1 0 0 0"
CALIBRATION = f"P0: {LENS}\nP2: {LENS}\nR0_rect: 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: {AXES}\n"
MOUNT = pose(0.81, -0.32, 1.73)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def write_objects(root, names=("000000", "000001"), labels="label_2", images="image_2/{}.png", cloud=None):
    """Frame n has a car 10 + n metres ahead of the LiDAR, and a picture of grey 50 n."""
    for number, name in enumerate(names):
        write(
            root / f"velodyne/{name}.bin", (scan(mount=MOUNT) if cloud is None else cloud).astype("f4").tobytes()
        )
        write(root / f"calib/{name}.txt", CALIBRATION)
        write(root / f"{labels}/{name}.txt", f"Car 0 0 0 0 0 90 90 1.5 1.7 4 0 1.73 {10 + number} 0")
        (root / images).parent.mkdir(exist_ok=True)
        Image.new("L", (8, 4), 50 * number).save(root / images.format(name))


@pytest.mark.parametrize(
    "changes",
    [
        {"names": ("0000001", "0001000")},
        {"names": ("lot_9", "lot_10")},
        {"names": ("1699000000.100", "1699000000.200")},
        {"names": ("1699000000100000000", "1699000000200000000")},
        {"labels": "label", "images": "image_2/{}.jpg"},
        {"labels": "Labels", "images": "images/{}.JPEG"},
        {"labels": "label_all", "images": "image_0/{}.jpg"},
        {"cloud": scan(mount=MOUNT) * (1, 1, 1, 255)},
        {"cloud": np.column_stack([scan(mount=MOUNT), np.zeros(600), np.arange(600)])},
    ],
)
def test_converted_object_sets_read_alike(tmp_path, changes):
    write_objects(tmp_path / "training", **changes)
    (log,) = open_data(tmp_path).logs
    frame = log[1]
    assert len(log) == 2 and np.allclose(frame.points, street(), atol=1e-5) and frame.images["front"].mean() == 50
    assert frame.boxes["centre"][0] == pytest.approx([11.81, -0.32, 0.75]) and not log.has_poses


@pytest.mark.parametrize("height", [0, 2.5])
def test_another_cars_lidar_is_put_at_its_own_height(tmp_path, height):
    write_objects(tmp_path, cloud=scan(mount=pose(0.81, -0.32, height))[:, :3])
    assert np.allclose(open_data(tmp_path).logs[0].points(0), street() * (1, 1, 1, 0), atol=0.01)


def test_settings_in_the_root_override_the_guesses(tmp_path):
    write_objects(tmp_path / "training")
    write(tmp_path / "scans.yaml", "full_intensity: 2\nmount: {x: 0.81, y: -0.32, z: 2.73}")
    assert np.allclose(open_data(tmp_path).logs[0].points(0), street() * (1, 1, 1, 0.5) + (0, 0, 1, 0), atol=1e-5)


def test_lists_and_folders_give_the_splits(tmp_path):
    write_objects(tmp_path / "listed/training", names=("a", "b", "007"))
    write(tmp_path / "listed/ImageSets/train.txt", "7\na\ngone\n")
    write(tmp_path / "listed/ImageSets/val.txt", "b\n")
    assert [(log.split, log.frames, log.missing_frames) for log in open_data(tmp_path / "listed").logs] == [
        ("train", ["7", "a"], 1),
        ("val", ["b"], 0),
    ]
    for split in ("train", "val"):
        write_objects(tmp_path / "apart" / split)
    assert [log.split for log in open_data(tmp_path / "apart").logs] == [None, "val"]


@pytest.mark.parametrize(
    ("changes", "folder"), [({"labels": "label_3d"}, "label_3d"), ({"images": "image_l/{}.png"}, "image_l")]
)
def test_a_folder_that_would_be_passed_over_is_named(tmp_path, changes, folder):
    write_objects(tmp_path, **changes)
    with pytest.raises(InputError, match=f"{folder}: .* call it {folder[:5]}_2"):
        open_data(tmp_path)


def test_inspect_says_where_logs_were_read_differently(tmp_path):
    write_objects(tmp_path / "training")
    write_objects(tmp_path / "testing", cloud=scan(mount=MOUNT) * (1, 1, 1, 255))
    guesses = drivewm.inspect(tmp_path)["guesses"]
    assert (guesses["intensity_scale"], guesses["labels"]) == (
        {"log 0, training": 1, "log 1, test": 255},
        "label_2",
    )


@pytest.mark.parametrize(
    ("scans", "blank", "no_fix", "expected"),
    [
        ("01236789", "\n", "", "01236789"),
        ("01236", "\n", "", "01236"),
        ("0123456789", "\n", "7", "0123689"),
        ("01236789", "", "", "01236789"),
    ],
)
def test_dropped_scans_leave_the_others_their_times_and_poses(tmp_path, scans, blank, no_fix, expected):
    drive = tmp_path / "day/drive"
    write(tmp_path / "day/calib_cam_to_cam.txt", f"P_rect_02: {LENS}\nR_rect_00: 1 0 0 0 1 0 0 0 1")
    write(tmp_path / "day/calib_velo_to_cam.txt", "R: 0 -1 0 0 0 -1 1 0 0\nT: 0 0 0")
    write(tmp_path / "day/calib_imu_to_velo.txt", "R: 1 0 0 0 1 0 0 0 1\nT: -0.81 0.32 -0.8")
    lines = (blank if number in (4, 5) else f"2011-09-26 13:02:25.{number}00000000\n" for number in range(10))
    write(drive / "velodyne_points/timestamps.txt", "".join(lines))
    for number in scans:
        write(drive / f"velodyne_points/data/{number:0>10}.bin", scan(mount=MOUNT).tobytes())
        if number != no_fix:
            write(drive / f"oxts/data/{number:0>10}.txt", f"49 8 {number}" + " 0" * 27)
    (log,) = open_data(tmp_path).logs
    numbers = np.array([*expected], float)
    assert log.times == pytest.approx(numbers / 10, abs=1e-5)
    assert log.world_from_ego[:, 2, 3] == pytest.approx(numbers - 0.93)
    assert log.missing_frames == (10 - len(expected) if blank else 0)


@given(st.sets(st.integers(0, 18), max_size=5), st.sets(st.integers(1, 18)))
def test_only_a_blank_line_that_leaves_room_is_a_dropped_scan(tmp_path_factory, dropped, stray):
    path, kept = tmp_path_factory.getbasetemp() / "times.txt", sorted({*range(20)} - dropped)
    lines = ("" if n in dropped else f"{n / 10}" + "\n" * (n in stray) for n in range(20))
    path.write_text("\n".join(lines))
    times = read_times(path, kept[0])
    assert np.flatnonzero(np.isfinite(times)).tolist() == kept
    assert times[kept] == pytest.approx((np.array(kept) - kept[0]) / 10)
