import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from drivewm.core.action import action_of, integrate, motion_of
from drivewm.core.boxes import box_corners, make_boxes, move_boxes, points_in_boxes
from drivewm.core.geometry import euler_angles, move_cloud, pose, poses_from_quaternions, transform_points
from drivewm.core.route import Route

angles, tilts, places = st.floats(-3.1, 3.1), st.floats(-1.5, 1.5), st.floats(-1e4, 1e4)


@given(angles, tilts, angles)
def test_rotations_match_scipy_and_read_back(roll, pitch, yaw):
    transform = pose(0, 0, 0, roll, pitch, yaw)
    assert np.allclose(transform[:3, :3], Rotation.from_euler("xyz", [roll, pitch, yaw]).as_matrix())
    assert np.allclose(euler_angles(transform), (roll, pitch, yaw))


@given(st.floats(0.3, 20), st.floats(-0.25, 0.25), st.sampled_from([-1, 1]))
def test_an_action_survives_its_motion(speed, curvature, direction):
    action = np.array([direction * speed, curvature])
    assert np.allclose(action_of(motion_of(action, 0.5), 0.5), action, atol=1e-9)


def test_positive_curvature_drives_a_circle_to_the_left():
    quarter = integrate(np.tile([np.pi * 5 / 4, 0.1], (4, 1)), 1.0)[-1]
    assert np.allclose(quarter, [[0, -1, 10], [1, 0, 10], [0, 0, 1]])


def test_a_standing_car_has_no_curvature():
    assert action_of(motion_of(np.array([0.01, 0.3]), 0.1), 0.1)[1] == 0


@given(st.floats(-50, 50), st.floats(-50, 50), angles)
def test_boxes_count_their_points_wherever_they_are(x, y, yaw):
    local = np.array([[1.9, 0.9, 0.4], [-1.9, -0.9, -0.4], [2.1, 0, 0], [0, 1.1, 0], [0, 0, 0.6]])
    boxes = make_boxes((x, y, 1), size=(4, 2, 1), yaw=yaw, pitch=0.2)
    assert points_in_boxes(transform_points(pose(x, y, 1, pitch=0.2, yaw=yaw), local), boxes).tolist() == [2]


@given(places, places, angles, st.floats(1, 28), st.floats(-3, 3))
def test_a_route_locates_points_beside_it(x, y, yaw, distance, offset):
    world_from_route = pose(x, y, yaw=yaw)
    route = Route(
        transform_points(world_from_route, np.arange(30.0)[:, None] * (1, 0, 0)), np.ones(30), np.full(30, 4)
    )
    point = world_from_route @ (distance, offset, 0, 1)
    assert route.locate(*point[:2], near=distance - 1) == pytest.approx((distance, offset), abs=1e-6)


@given(angles, tilts, angles)
def test_quaternions_match_scipy(roll, pitch, yaw):
    x, y, z, w = Rotation.from_euler("xyz", [roll, pitch, yaw]).as_quat()
    assert np.allclose(
        poses_from_quaternions(np.array([w, x, y, z]), np.array([1, 2, 3])), pose(1, 2, 3, roll, pitch, yaw)
    )


@given(angles, angles, st.sampled_from([-1, 1]), st.sampled_from([-1, 1]), st.floats(0.5, 2))
def test_boxes_move_with_their_points(yaw, turn, mirror_x, mirror_y, scale):
    boxes = make_boxes((5, 6, 1), size=(4, 2, 1), yaw=yaw, roll=0.1, pitch=-0.2)
    change = pose(1, 2, yaw=turn) @ np.diag([scale * mirror_x, scale * mirror_y, scale, 1])
    expected, moved = move_cloud(change, box_corners(boxes)[0]), box_corners(move_boxes(change, boxes))[0]
    assert np.linalg.norm(expected[:, None] - moved, axis=2).min(1).max() < 1e-4
    assert np.allclose(expected[4:].mean(0), moved[4:].mean(0), atol=1e-4)  # the front is still the front
