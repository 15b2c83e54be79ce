import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streets import HEIGHT, scan, scan_among_kiosks, street

import drivewm
from drivewm import InputError, open_data
from drivewm.core.geometry import move_cloud, pose
from drivewm.core.rig import OPTICAL_FROM_CAMERA
from drivewm.data import lidar_log, odometry
from drivewm.data.clouds.files import cloud_of, read_values
from drivewm.data.clouds.packing import Packing, guess_packing
from drivewm.data.readers import open_corpus


def opened(folder, cloud):
    np.save(folder / "scan.npy", cloud)
    return open_data(folder).logs[0]


def as_text(cloud):
    return "".join(" ".join(map(str, row)) + "\n" for row in cloud)


def write_ply(path, cloud, properties):
    header = f"ply\nformat ascii 1.0\nelement vertex {len(cloud)}\n"
    path.write_text(
        header + "".join(f"property {each}\n" for each in properties) + "end_header\n" + as_text(cloud)
    )


def write_las(path, cloud, offset=(0, 0, 0)):
    las = pytest.importorskip("laspy").create()
    las.header.scales, las.header.offsets = [0.001] * 3, offset
    las.x, las.y, las.z = (cloud[:, :3].astype(float) + offset).T
    las.intensity = cloud[:, 3] * 65535
    las.write(path)


@pytest.mark.parametrize("suffix", [".bin", ".npy", ".PCD", ".ply", ".las", ".laz"])
def test_loose_scans_read_alike(tmp_path, suffix):
    path, cloud = (
        tmp_path / f"scan{suffix}",
        np.concatenate([scan(), [[0, 0, 0, 0], [np.nan, 0, 1, 0]]], dtype="f4"),
    )
    if suffix == ".PCD":
        pytest.importorskip("pypcd4")
        header = f"FIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH {len(cloud)}\nDATA ascii\n"
        path.write_text(header + as_text(cloud).replace(" ", " \t"))
    elif suffix == ".ply":
        write_ply(path, cloud, [f"float {name}" for name in ("x", "y", "z", "scalar_Intensity")])
    elif suffix in (".las", ".laz"):
        pytest.importorskip("lazrs")
        write_las(path, cloud[:-1])
    else:
        cloud.tofile(path) if suffix == ".bin" else np.save(path, cloud)
    assert np.allclose(open_data(tmp_path).logs[0].points(0), street(), atol=0.002)
    path.write_bytes(path.read_bytes()[:4001])
    with pytest.raises(InputError, match=path.name):
        open_data(tmp_path)


@given(st.lists(st.integers(0, 5), min_size=4, max_size=4))
def test_pcd_padding_takes_as_many_bytes_as_its_count(tmp_path_factory, counts):
    pytest.importorskip("pypcd4")
    cloud, path = scan(9), tmp_path_factory.getbasetemp() / "padded.pcd"
    header = "FIELDS x _ y _ z _ intensity _\nSIZE 4 1 4 1 4 1 4 1\nTYPE F U F U F U F U\n"
    header += f"COUNT {' '.join(f'1 {count}' for count in counts)}\nWIDTH 3\nHEIGHT 3\nPOINTS 9\nDATA binary\n"
    body = b"".join(value.tobytes() + b"\n" * count for row in cloud for value, count in zip(row, counts))
    path.write_bytes(header.encode() + body)
    assert np.array_equal(cloud_of(read_values(path, Packing(4)), 3), cloud)


EXTRA_COLUMNS = {
    "zero": lambda rng, count: np.zeros(count),
    "ring": lambda rng, count: np.arange(count) % 32,
    "time": lambda rng, count: 1.7e9 + np.arange(count),
    "unit": lambda rng, count: rng.random(count),
    "byte": lambda rng, count: rng.integers(256, size=count),
}


@given(
    st.lists(st.sampled_from(sorted(EXTRA_COLUMNS)), max_size=6),
    st.integers(100, 500),
    st.sampled_from(["<f4", "<f8"]),
    st.integers(0, 7),
)
def test_the_columns_of_a_headerless_scan_are_told_from_its_values(extras, count, dtype, cut):
    rng = np.random.default_rng(count)
    rows = np.column_stack([scan(count)[:, :3], *(EXTRA_COLUMNS[name](rng, count) for name in extras)])
    raw = rows.astype(dtype).tobytes()
    assert guess_packing([raw[: len(raw) - cut]], None, 4) == (3 + len(extras), dtype)


def test_beams_that_take_turns_do_not_double_the_columns():
    cloud = scan(6000)
    low, high = cloud[cloud[:, 2] < -1.6], cloud[cloud[:, 2] > -1]
    high[:, 1] *= np.random.default_rng(0).choice([1, -1], len(high))
    assert guess_packing([np.hstack([low[: len(high)], high]).tobytes()], None, 5).columns == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (np.random.default_rng(0).bytes(4800), "columns cannot be told"),
        (np.column_stack([scan()[:, :3], np.linspace(-1, 1, 600)]).astype("f4").tobytes(), "`intensity_column:`"),
        ((scan() * (1000, 1000, 1000, 1)).astype("f4").tobytes(), "`unit:`"),
        (scan(mount=pose(z=2, roll=math.pi / 2)).tobytes(), "y points up.*`mount:`"),
    ],
    ids=["noise", "normals", "millimetres", "y up"],
)
def test_what_cannot_be_told_is_refused_with_the_fix(tmp_path, content, cause):
    (tmp_path / "0.bin").write_bytes(content)
    with pytest.raises(InputError, match=f"0.bin.*{cause}"):
        open_data(tmp_path)


def test_settings_override_every_guess(tmp_path):
    cloud = np.insert(scan(mount=pose(1, z=2, yaw=1)) * (100, -100, 100, 50), 3, -1, axis=1)
    cloud.astype("f4").tofile(tmp_path / "0.bin")
    (tmp_path / "scans.yaml").write_text(
        "columns: 5\nintensity_column: 4\nfull_intensity: 50\nleft_handed: true\nunit: 0.01\nrate_hz: 20\n"
        "mount: {x: 1, z: 2, yaw: 1}"
    )
    (log,) = open_data(tmp_path).logs
    assert np.allclose(log.points(0), street(), atol=1e-4) and log.rig.rate_hz == 20


@pytest.mark.parametrize(
    ("full", "stray"), [(1, 1.01), (1, 9000), (255, 300), (255, 65535), (4095, 0), (65535, 0)]
)
def test_a_few_bright_points_do_not_set_the_intensity_scale(tmp_path, full, stray):
    cloud = scan() * (1, 1, 1, full)
    cloud[:10, 3] = stray
    assert np.allclose(opened(tmp_path, cloud).points(0)[10:, 3], street()[10:, 3])


@pytest.mark.parametrize(
    ("mount", "axes"),
    [
        (pose(z=5.86), "x forward, y left, z up"),
        (pose(), "x forward, y left, z up"),
        (pose(z=HEIGHT, roll=math.pi), "x forward, y right, z down"),
        (pose(z=HEIGHT) @ OPTICAL_FROM_CAMERA.T, "x right, y down, z forward"),
        (pose(z=HEIGHT, pitch=math.radians(15)), "x forward, y left, z up, tilted by 15 degrees"),
    ],
)
def test_the_ground_shows_how_the_lidar_is_mounted(tmp_path, mount, axes):
    assert np.allclose(opened(tmp_path, scan(mount=mount)).points(0), street(), atol=0.02)
    assert drivewm.inspect(tmp_path)["guesses"] == {
        "columns": "4 float32: x, y, z, intensity",
        "intensity_scale": 1,
        "axes": axes,
        "sensor_height_m": pytest.approx(mount[2, 3], abs=0.011),
        "rate_hz": 10,
        "poses": "none: one scan shows no motion",
    }


@pytest.mark.parametrize("change", [pose(), pose(z=-4), pose(roll=math.pi)])
def test_a_real_scan_is_put_on_its_ground(real_data, tmp_path, change):
    cloud = np.fromfile(next(real_data.glob("kitti_odometry/**/000000.bin")), "f4").reshape(-1, 4)
    points = opened(tmp_path, move_cloud(change, cloud)).points(0)
    assert np.allclose(points, cloud + np.array([0, 0, 1.73, 0]), atol=0.05)


def test_a_nuscenes_sweep_is_known_without_its_name(real_data, tmp_path):
    cloud = np.fromfile(next(real_data.glob("nuscenes/samples/LIDAR_TOP/*")), "f4").reshape(-1, 5)
    mount = opened(tmp_path, cloud[:, :4]).rig.lidar.mount
    assert (mount.z, mount.yaw) == pytest.approx((1.84, -math.pi / 2), abs=0.05)


@pytest.mark.parametrize(("last", "side"), [("I", -6), ("CosAngle", -6), ("intensity", 6)])
def test_carlas_scans_are_left_handed(tmp_path, last, side):
    write_ply(tmp_path / "1.ply", scan() * (1, -1, 1, 1), [f"float32 {name}" for name in ("x", "y", "z", last)])
    points = open_data(tmp_path).logs[0].points(0)
    assert points[points[:, 2] > 1, 1].mean() == pytest.approx(side)


def test_a_lone_scan_in_map_coordinates_is_centred(tmp_path):
    write_las(tmp_path / "1.las", street(), offset=(456_000, 5_430_000, 115))
    shift = open_data(tmp_path).logs[0].points(0) - street()
    assert np.ptp(shift, axis=0).max() < 0.002 and abs(shift[0, 2]) < 0.02 and abs(shift[0, :2]).max() < 7
    write_las(tmp_path / "2.las", street(), offset=(456_001, 5_430_000, 115))
    with pytest.raises(InputError, match="in a map's frame"):
        open_data(tmp_path)


@pytest.mark.parametrize(
    ("names", "times", "missing"),
    [
        (["8", "9", "10", "13"], [0, 0.1, 0.2, 0.5], 2),
        (["scan_120", "scan_122", "scan_124"], [0, 0.1, 0.2], 0),
        (["1699000000.2", "1699000000.25", "1699000000.3"], [0, 0.05, 0.1], 0),
        (["1699000000000000000", "1699000000500000000"], [0, 0.5], 0),
        (["a", "b1", "c"], [0, 0.1, 0.2], 0),
    ],
)
def test_names_give_the_order_and_the_times(tmp_path, names, times, missing):
    for number, name in enumerate(names):
        scan(90 + number).tofile(tmp_path / f"{name}.bin")
    (log,) = open_data(tmp_path).logs
    assert [len(log.scan(index)) - 90 for index in range(len(log))] == list(range(len(names)))
    assert log.times == pytest.approx(times, abs=1e-6) and log.missing_frames == missing


@pytest.fixture
def drive(tmp_path):
    """Writes six scans of a car that turns at 25 m/s from the start, and gives its poses."""
    pytest.importorskip("small_gicp")

    def write(yaw=0.0):
        poses = np.stack([np.linalg.matrix_power(pose(2.5, 0.02, yaw=0.02), step) for step in range(6)])
        for number, world_from_ego in enumerate(poses):
            scan_among_kiosks(world_from_ego @ pose(z=HEIGHT, yaw=yaw), number).tofile(tmp_path / f"{number}.bin")
        return poses

    return write


@pytest.mark.parametrize("yaw", [0, -math.pi / 2, math.pi])
def test_odometry_gives_poses_and_shows_which_way_is_forward(tmp_path, drive, monkeypatch, yaw):
    poses, before = drive(yaw), set(tmp_path.iterdir())
    (log,) = open_data(tmp_path).logs
    assert np.allclose(log.world_from_ego, poses, atol=0.1) and log.guesses()["poses"] == "LiDAR odometry"
    assert np.allclose(log.rig.lidar.mount.ego_from_sensor, pose(z=HEIGHT, yaw=yaw), atol=0.02)
    monkeypatch.setattr(odometry, "estimate_poses", None)
    open_corpus(tmp_path).require(poses=True)
    assert set(tmp_path.iterdir()) == before


def test_odometry_bridges_a_damaged_scan(tmp_path, drive):
    poses = drive()
    (tmp_path / "3.bin").write_bytes(b"cut")
    (log,) = open_data(tmp_path).logs
    assert np.allclose(log.world_from_ego, poses, atol=0.1) and "bridging 1 " in log.guesses()["poses"]


def test_scans_of_different_places_get_no_poses(tmp_path):
    pytest.importorskip("small_gicp")
    for town in range(3):
        scan_among_kiosks(pose(z=HEIGHT), 0, town).tofile(tmp_path / f"{town}.bin")
    with pytest.raises(InputError, match=r"has no poses.*too little in common between frame 0 and the next"):
        open_corpus(tmp_path).require(poses=True)


def test_without_small_gicp_the_refusal_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(lidar_log, "why_missing", lambda module: f"{module} is not installed")
    for number in range(2):
        scan().tofile(tmp_path / f"{number}.bin")
    with pytest.raises(InputError, match=r"has no poses.*small_gicp is not installed"):
        open_corpus(tmp_path).require(poses=True)
