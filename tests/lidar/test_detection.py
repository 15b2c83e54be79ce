import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from drivewm import Camera, open_data
from drivewm.core.boxes import box_corners, make_boxes, points_in_boxes
from drivewm.core.geometry import wrap_angle
from drivewm.lidar.centres import decode_boxes, encode_boxes
from drivewm.lidar.config import AugmentConfig, VoxelConfig
from drivewm.lidar.kitti_ap import kitti_average_precisions
from drivewm.lidar.overlap import box_ious
from drivewm.lidar.scans import merge_sweeps, prepare_scan

GRID = VoxelConfig().bev_grid(4)


def test_old_sweeps_land_on_the_new_one(real_data):
    log = open_data(real_data / "kitti_tracking").logs[0]
    merged = merge_sweeps(log, 10, 4)
    assert np.unique(merged[:, 4]) == pytest.approx([0, 0.1, 0.2, 0.3])
    walls = merged[(merged[:, 2] > 1) & (abs(merged[:, 0]) < 20)]
    tree, raw = KDTree(walls[walls[:, 4] == 0, :3]), log.points(7)
    moved, unmoved = (
        np.median(tree.query(points[:, :3])[0]) for points in (walls[walls[:, 4] > 0.25], raw[raw[:, 2] > 1])
    )
    assert moved < unmoved / 2


@given(st.integers(0, 999))
def test_augmented_boxes_keep_their_points(logs, seed):
    log = open_data(logs).logs[0]
    config, augment = VoxelConfig(axes="lidar"), AugmentConfig(mirror_x=True, shift=2)
    scan = prepare_scan(log, 5, config, augment, np.random.default_rng(seed))
    assert (
        abs(
            points_in_boxes(scan.points, scan.boxes(log.boxes(5))) - points_in_boxes(log.points(5), log.boxes(5))
        ).max()
        <= 1
    )


@given(st.floats(-10, 20), st.floats(-15, 15), st.floats(-3.1, 3.1))
def test_boxes_survive_their_encoding(x, y, yaw):
    boxes = make_boxes(
        [(x, y, 0.8), (x + 6, y, 0.9)],
        size=[(4.5, 1.8, 1.5), (0.5, 0.6, 1.7)],
        yaw=yaw,
        label=["car", "pedestrian"],
    )
    targets = encode_boxes(boxes, ("pedestrian", "car"), GRID)
    decoded = np.sort(decode_boxes(targets.heat, targets.values, ("pedestrian", "car"), GRID), order="label")
    assert np.allclose(box_corners(decoded), box_corners(boxes), atol=1e-3)
    assert abs(wrap_angle(decoded["yaw"] - yaw)).max() < 1e-3 and torch.isclose(
        targets.weight.sum(), torch.tensor(2.0)
    )


@given(st.integers(0, 9999))
def test_iou_matches_shapely(seed):
    polygon = pytest.importorskip("shapely").Polygon
    rng = np.random.default_rng(seed)
    boxes = make_boxes(
        rng.uniform(0, (3, 3, 0), (4, 3)),
        size=rng.uniform((1, 1, 2), (5, 3, 2), (4, 3)),
        yaw=rng.uniform(-3, 3, 4),
    )
    shapes = [polygon(corners[[0, 2, 6, 4], :2]) for corners in box_corners(boxes)]
    expected = [[a.intersection(b).area / a.union(b).area for b in shapes] for a in shapes]
    assert np.allclose(box_ious(boxes, boxes), [expected, expected], atol=1e-4)


def car(x=15, y=0, z=0.8, label="car", **fields):
    return make_boxes((x, y, z), size=(4, 2, 1.6), label=label, **fields)


def kitti(frame):
    """AP over 200 frames; `frame` gives the labels and detections of each."""
    camera = Camera(width=1242, height=375, fov=1.42)
    return kitti_average_precisions(
        [(*map(np.concatenate, frame(number, 1 - number / 1000)), camera) for number in range(200)]
    )


def test_kitti_ap_on_cases_that_can_be_worked_by_hand():
    assert set(kitti(lambda n, score: ([car()], [car(score=score)])).values()) == {100}
    # Every other car is missed: half of the recall points are reached, with no false alarm.
    assert kitti(lambda n, score: ([car()], [car(score=score)[: n % 2]]))["car_3d_easy"] == 50
    # A false alarm beside each hit halves the precision throughout.
    assert kitti(lambda n, score: ([car()], [car(score=score), car(y=5, score=score)]))["car_3d_easy"] == 50
    # Too high by a third: right from above, wrong in 3D.
    lifted = kitti(lambda n, score: ([car()], [car(z=1.3, score=score)]))
    assert (lifted["car_bev_easy"], lifted["car_3d_easy"]) == (100, 0)


def test_kitti_ap_ignores_vans_harder_cars_and_small_detections():
    def frame(n, score):
        labels = [car(), car(y=4, label="van"), car(y=-4, difficulty=2), car(y=-8, difficulty=2)]
        return labels, [car(y=y, score=score) for y in (0, 4, -4)] + [car(x=65, score=1)]

    scores = kitti(frame)
    assert (scores["car_3d_moderate"], scores["car_3d_hard"]) == (100, pytest.approx(66.7, abs=1))
