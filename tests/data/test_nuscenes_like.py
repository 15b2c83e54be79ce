"""Other people's data in nuScenes' layout."""

import json

import numpy as np
import pytest
from PIL import Image
from streets import HEIGHT, scan, street

from drivewm import InputError, open_data

LEVEL = [1, 0, 0, 0]


def write_set(root, lidars=("LIDAR_TOP",), prefix="", per_second=1e6, cloud=None, suffix="pcd.bin", labels=True):
    """Two samples, 0.5 s and 5 m apart, each with one car. The camera fires when the ego is 0.4 m further on."""
    cloud = np.pad(scan() * (1, 1, 1, 255), ((0, 0), (0, 1))) if cloud is None else cloud
    sensors, samples = [*lidars, "CAM_FRONT"], [f"{prefix}{number}" for number in range(2)]
    lens = {"rotation": [0.5, -0.5, 0.5, -0.5], "camera_intrinsic": [[4, 0, 3.5], [0, 4, 1.5], [0, 0, 1]]}
    tables = {
        "scene": [{"token": "scene", "name": "a"}],
        "sample": [{"token": token, "scene_token": "scene"} for token in samples],
        "sensor": [{"token": s, "channel": s, "modality": "lidar" if s in lidars else "camera"} for s in sensors],
        "calibrated_sensor": [
            {"token": s, "sensor_token": s, "translation": [0, 0, HEIGHT], "rotation": LEVEL}
            | ({} if s in lidars else lens)
            for s in sensors
        ],
        "sample_data": [],
        "ego_pose": [],
    }
    for number, sample in enumerate(samples):
        for sensor in sensors:
            name, x = f"{sensor}{number}.{suffix if sensor in lidars else 'png'}", 5 * number
            links = {"sample_token": sample, "ego_pose_token": prefix + name, "calibrated_sensor_token": sensor}
            stamp = (1.7e9 + number / 2) * per_second
            tables["sample_data"].append(links | {"timestamp": stamp, "is_key_frame": True, "filename": name})
            place = [x if sensor in lidars else x + 0.4, 0, 0]
            tables["ego_pose"].append({"token": prefix + name, "rotation": LEVEL, "translation": place})
            if sensor not in lidars:
                Image.new("L", (8, 4)).save(root / name)
            else:
                np.save(root / name, cloud) if suffix == "npy" else cloud.astype("f4").tofile(root / name)
    if labels:
        car = {"instance_token": "car", "size": [2, 4, 1.5], "rotation": LEVEL, "translation": [20, 0, 1]}
        tables["category"] = [{"token": "car", "name": "vehicle.car"}]
        tables["instance"] = [{"token": "car", "category_token": "car"}]
        tables["sample_annotation"] = [car | {"sample_token": token} for token in samples]
    (root / "tables").mkdir()
    for name, rows in tables.items():
        (root / f"tables/{name}.json").write_text(json.dumps(rows))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"prefix": "x" * 60},
        {"lidars": ("velodyne",)},
        {"lidars": ("LIDAR_LEFT", "LIDAR_CONCAT")},
        {"per_second": 1},
        {"per_second": 1e3},
        {"per_second": 1e9},
        {"cloud": scan()},
        {"cloud": np.pad(scan(), ((0, 0), (0, 3))), "suffix": "bin"},
        {"cloud": scan(), "suffix": "npy"},
    ],
)
def test_exports_read_alike(tmp_path, changes):
    write_set(tmp_path, **changes)
    (log,) = open_data(tmp_path).logs
    frame, (camera,) = log[1], log.rig.cameras
    assert frame.time == pytest.approx(0.5) and np.allclose(frame.points, street(), atol=1e-5)
    assert frame.boxes["centre"].tolist() == [[15, 0, 1]]
    assert list(log.samples().values()) == log.all_samples() == [changes.get("prefix", "") + n for n in "01"]
    assert (camera.width, camera.height, camera.mount.x) == (8, 4, 0)
    assert frame.cameras["front"].mount.x == pytest.approx(0.4)


def test_a_test_set_needs_no_tables_of_labels(tmp_path):
    write_set(tmp_path, labels=False)
    (log,) = open_data(tmp_path).logs
    assert (len(log), len(log.labelled()), log.boxes(0)) == (2, 0, None)


def test_one_of_several_lidars_must_be_named(tmp_path):
    write_set(tmp_path, lidars=("LEFT", "RIGHT"))
    with pytest.raises(InputError, match="has the LiDARs LEFT, RIGHT; name one with `lidar:`"):
        open_data(tmp_path)
    (tmp_path / "scans.yaml").write_text("lidar: RIGHT")
    assert open_data(tmp_path).logs[0].files()[0].name == "RIGHT0.pcd.bin"
