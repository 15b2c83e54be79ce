"""What is taken out of a scan before a network sees it: the ground, and the ego's own returns."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drivewm
from drivewm import Control, Lidar, Rig
from drivewm.core.boxes import make_boxes
from drivewm.core.geometry import pose
from drivewm.core.grid import BevGrid
from drivewm.lidar.config import FAR_SIGHTED
from drivewm.lidar.ground import Ground
from drivewm.lidar.occupancy import occupancy
from drivewm.lidar.own_returns import without_own_returns
from drivewm.lidar.recall import Counts, count_matches, recall_and_precision
from drivewm.lidar.scans import scan_of
from drivewm.sim.simulator import EmbeddedSimulator

SLOPES = st.floats(-0.05, 0.05)


def street(ahead, aside, seed=0):
    """A sloping plane that hides under a car 20 m ahead, with a few reflections from far below. Then the car."""
    rng = np.random.default_rng(seed)
    floor = np.column_stack([rng.uniform(-40, 40, (20_000, 2)), np.zeros((20_000, 2))])
    floor = floor[(abs(floor[:, :2] - (20, 0)) > (3, 2)).any(1)]
    floor[:30, 2] = -2
    points = np.concatenate([floor, rng.uniform((18, -1, 0.4, 0), (22, 1, 1.5, 1), (500, 4))])
    points[:, 2] += points[:, :2] @ (ahead, aside)
    return points.astype(np.float32)


@given(SLOPES, SLOPES)
def test_the_ground_is_found_under_objects_and_over_reflections(ahead, aside):
    places = np.array([(20, 0), (0, 0), (-25, 10), (10, -25)], np.float32)
    heights = Ground.under(street(ahead, aside)).height_at(places)
    np.testing.assert_allclose(heights, places @ (ahead, aside), atol=0.17)


@given(SLOPES, st.floats(-3, 3))
def test_a_levelled_scan_keeps_only_the_car_and_gives_its_boxes_back(slope, turn):
    scan = scan_of(street(slope, 0), FAR_SIGHTED, pose(yaw=turn))
    near = scan.points[np.hypot(*scan.points[:, :2].T) < 30]
    assert len(near) == 500
    box = make_boxes([(20, 0, 0.75 + 20 * slope)], size=(4, 2, 1.5))
    assert scan.boxes(box)["centre"][0, 2] == pytest.approx(0.75, abs=0.15)
    np.testing.assert_allclose(scan.ego_boxes(scan.boxes(box))["centre"], box["centre"], atol=1e-4)


def test_returns_from_the_body_are_no_obstacle():
    (scenario,), grid = drivewm.load_routes("dev", limit=1), BevGrid(-1, -1, 0.5, 0.5, 4, 10)
    scans = []
    for sees_body in (False, True):
        simulator = EmbeddedSimulator()
        simulator.reset(scenario, Rig(lidar=Lidar(sees_body=sees_body), rate_hz=20))
        scans.append(simulator.step(Control()).observation.frame.points)
    assert [len(points) - len(without_own_returns(points)) > 100 for points in scans] == [False, True]
    assert not occupancy(scans[1], grid).any()


@pytest.mark.parametrize("name", ["kitti_tracking", "nuscenes", "av2"])
def test_nothing_stands_on_a_real_car(name, real_data):
    log = drivewm.open_data(real_data / name).logs[0]
    assert not occupancy(log.points(0), BevGrid(-1, -1, 0.5, 0.5, 4, 10)).any()


def test_recall_and_precision_by_hand():
    seen, faint, missed, behind = (10, 0, 1), (20, 5, 1), (30, -5, 1), (-10, 0, 1)
    labels = make_boxes([seen, faint, missed, behind], size=(4, 2, 2))
    points = np.repeat(np.array([seen, faint, missed, behind], float), [20, 19, 20, 20], axis=0)
    twice, ghost, far = (10.5, 1, 1), (5, 15, 1), (45, 0, 1)
    counts = count_matches(labels, make_boxes([(11.9, 0, 1), twice, faint, ghost, far]), points, None)
    assert counts == Counts(labels=2, found=1, detections=4, right=2)
    assert recall_and_precision([counts, Counts(2, 2, 1, 1)]) == {
        "recall": 0.75,
        "precision": 0.6,
        "labels": 4,
        "detections": 5,
    }
    assert recall_and_precision([Counts()])["recall"] is None
