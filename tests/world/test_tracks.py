import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivewm.core.action import integrate, motion_of
from drivewm.core.boxes import make_boxes
from drivewm.core.forecast import CYCLIST, PEDESTRIAN, VEHICLE
from drivewm.core.geometry import transform_points, yaw_of
from drivewm.core.grid import BevGrid
from drivewm.core.raster import paint, rectangles
from drivewm.world.objects import kinds_of
from drivewm.world.tracks import TRACK, follow

CAR = {"size": (4.5, 1.9, 1.5), "label": "vehicle", "score": 0.9}


def tracked(places, yaws, action, hidden=()):
    """Tracks after seeing objects at (steps, objects, 2) places on the ground, from a moving ego."""
    actions, tracks = np.tile(action, (len(places), 1)), np.zeros(8, TRACK)
    for step, ego_from_world in enumerate(np.linalg.inv(integrate(actions, 0.5))):
        centres = np.pad(transform_points(ego_from_world, places[step]), ((0, 0), (0, 1)))
        boxes = make_boxes(centres, yaw=yaws + yaw_of(ego_from_world), **CAR)
        tracks = follow(tracks, boxes[:0] if step in hidden else boxes, motion_of(actions, 0.5)[step], 0.5)
    return tracks[tracks["score"] > 0], yaw_of(ego_from_world)


@given(st.floats(2, 13), st.floats(-3, 3), st.floats(0, 12), st.floats(-0.05, 0.05), st.booleans(), st.booleans())
def test_a_track_learns_velocity_and_front_and_outlasts_hiding(speed, yaw, ego_speed, curvature, flipped, hides):
    direction = np.array([np.cos(yaw), np.sin(yaw)])
    places = (20, 3) + 0.5 * speed * np.arange(5)[:, None, None] * direction
    (track,), turn = tracked(places, np.array([yaw + np.pi * flipped]), (ego_speed, curvature), [3] * hides)
    assert track["age"] == 4 and np.cos(track["yaw"] - yaw - turn) > 0.999
    assert track["velocity"] == pytest.approx(speed * np.array([np.cos(yaw + turn), np.sin(yaw + turn)]), abs=1e-3)


def test_a_row_of_parked_cars_stands_still():
    row = np.stack([10 + 5.5 * np.arange(5), np.full(5, -3.5)], axis=1)
    tracks, _ = tracked(np.tile(row, (3, 1, 1)), np.zeros(5), (11.0, 0))  # the ego passes one in each step
    assert len(tracks) == 5 and abs(tracks["velocity"]).max() < 1e-3


def test_a_car_that_keeps_pace_on_a_motorway_is_followed():
    (track,), _ = tracked((30, 0) + np.arange(3)[:, None, None] * np.array([16.0, 0]), np.zeros(1), (30.0, 0))
    assert track["velocity"] == pytest.approx([32, 0], abs=1e-3)


def test_labels_of_public_data_sets_find_their_kind():
    labels = ["van", "regular_vehicle", "person_sitting", "bicycle", "traffic_cone"]
    assert kinds_of(make_boxes(np.zeros((5, 3)), label=labels)).tolist() == [
        VEHICLE,
        VEHICLE,
        PEDESTRIAN,
        CYCLIST,
        -1,
    ]


@given(st.floats(-3, 3), st.floats(-3, 3), st.floats(-4, 4), st.floats(0.6, 6), st.floats(0, 4))
def test_a_painted_rectangle_keeps_its_area_and_its_middle(x, y, yaw, length, blur):
    grid, shapes = (
        BevGrid(-10, -12, 0.25, 0.25, 96, 80),
        rectangles(np.array([[x, y]]), yaw, np.array([[length, 2]]), 1),
    )
    shapes["end_blur"] = blur
    empty, painted = paint(shapes, grid, 2)
    xs, ys = grid.cell_centres()
    assert not empty.any() and painted.sum() / 16 == pytest.approx(2 * length, rel=0.06)
    assert np.array([painted.sum(0) @ xs, painted.sum(1) @ ys]) / painted.sum() == pytest.approx([x, y], abs=0.05)
