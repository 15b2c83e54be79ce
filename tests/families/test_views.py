import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivewm.core.advice import ADVICE
from drivewm.core.driving import EGO_CENTRE, EGO_FRONT
from drivewm.core.forecast import VEHICLE
from drivewm.core.frame import Course
from drivewm.core.geometry import pose
from drivewm.core.route import FOLLOW_LANE, Route
from drivewm.training.families.experience import SPEEDING, TAIL, sight_records, steps_of
from drivewm.world.families.manoeuvres import manoeuvres_between
from drivewm.world.families.view import Place, shapes_of, sight_of
from drivewm.world.tracks import TRACK, invented_tracks

NOBODY = np.zeros(0, TRACK)


def sight(along, tracks=NOBODY, speed=8.0, yaw=0.0):
    points = np.arange(200.0)[:, None] * (np.cos(yaw), np.sin(yaw), 0)
    route = Route(points, np.full(200, 14.0), np.full(200, FOLLOW_LANE))
    here = pose(along * np.cos(yaw), along * np.sin(yaw), 0, 0, 0, yaw)
    return sight_of(Course(route, speed, along + EGO_CENTRE, 50, np.inf, 0), here, tracks, np.zeros(6))


@given(st.floats(0, 198), st.floats(-3, 3), st.floats(7, 35), st.floats(-5, 5))
def test_a_road_user_comes_back_out_of_its_view(along, yaw, x, y):
    seen = sight(along, invented_tracks(VEHICLE, (x, y), 0, (3, 0)), yaw=yaw)
    shapes = shapes_of(seen.view, seen.road, np.zeros(()))
    (shape,) = shapes[shapes["value"] > 0]
    assert shape.item()[:5] == pytest.approx((x, y, 0, 4.5, 1.85), abs=0.02)
    assert seen.place.along == pytest.approx(along)


def test_the_nearest_in_a_strip_hides_the_rest():
    near, far = (invented_tracks(VEHICLE, (x, 0), 0, (0, 0)) for x in (10, 20))
    np.testing.assert_array_equal(sight(5, np.concatenate([far, near])).view, sight(5, near).view)


def test_manoeuvres_that_did_the_same_are_drawn_at_random():
    zeros = np.zeros(200)
    standing, rng = Place(zeros, zeros, zeros, zeros, zeros + 9), np.random.default_rng(0)
    assert not manoeuvres_between(standing).any()
    assert {*manoeuvres_between(standing, rng)[:, 0].tolist()} == {0, -1, -2.5}
    flat_out = standing._replace(along=4.5 * np.arange(200), speed=zeros + 9)
    assert {*map(tuple, manoeuvres_between(flat_out, rng).tolist())} == {(0, 0), (1, 0)}


def test_infractions_fall_on_the_steps_that_caused_them():
    times = np.arange(30) / 2
    sights, line = [sight(8 * time) for time in times], 4 * 5 - 1 + EGO_FRONT  # the bonnet crosses in step 5
    events = [((line - TAIL) / 8, "red_light"), (5.2, "collisions_vehicle"), (1.0, "cut_in")]
    advice = np.zeros(30, ADVICE)
    advice["wanted_speed"] = [9] * 29 + [6]
    steps = steps_of(sight_records(sights, times), advice, events, np.random.default_rng(0))
    assert np.flatnonzero(steps["failed"]).tolist() == [5, 6, 11]
    assert np.flatnonzero(steps["counts"] == 0).tolist() == list(range(12, 21))
    np.testing.assert_allclose(steps["gain"][1:], [8 / 9 - SPEEDING] * 28 + [8 / 9 - 2 * SPEEDING], atol=1e-5)
