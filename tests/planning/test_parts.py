"""Candidates, risk and the route level, each by itself."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from drivewm import Observation
from drivewm.core.action import integrate
from drivewm.core.driving import EGO_CENTRE, EGO_FRONT, EGO_LENGTH, EGO_WIDTH
from drivewm.core.forecast import Forecast, Objects
from drivewm.core.geometry import pose
from drivewm.core.grid import BevGrid
from drivewm.core.road import SIGNALS
from drivewm.core.route import FOLLOW_LANE, Route
from drivewm.planning.candidates import BRAKE, CRUISE, HIGHEST, LOWEST, STEP_S, STOP, roll_out
from drivewm.planning.config import PlannerConfig
from drivewm.planning.passing import Passing
from drivewm.planning.risk import object_risk
from drivewm.planning.search import cross_entropy_search
from drivewm.planning.signals import Signals
from drivewm.sim.controller import MAX_ACCELERATION, RouteFollower
from drivewm.sim.goal import open_road
from drivewm.sim.maps.gates import LIGHT, SIGN, Gate
from drivewm.sim.vehicle import FULL_BRAKE

GRID = BevGrid(-12, -24, 0.5, 0.5, 96, 128)
STRAIGHT = Route(np.arange(200.0)[:, None] * (1, 0, 0), np.full(200, 8.0), np.full(200, FOLLOW_LANE))
GOAL = open_road(RouteFollower(STRAIGHT, 8), np.eye(4))
manoeuvres = st.tuples(*(st.floats(low, high) for low, high in zip(LOWEST, HIGHEST))).map(lambda m: np.array([m]))


def objects(*rows, size=(4.5, 1.8)):
    """Each row is x, y, yaw and a speed, which it keeps for certain."""
    rows = np.array(rows, float)
    velocities = rows[:, 3:] * np.stack([np.cos(rows[:, 2]), np.sin(rows[:, 2]), 0 * rows[:, 2]], axis=1)
    poses = (rows[:, None, :3] + velocities[:, None] * np.arange(1, 7)[:, None] / 2)[None, :, None]
    spreads, chances = np.full((*poses.shape[:-1], 2), 0.1), np.ones(poses.shape[:3])
    sizes = np.tile(size, (len(rows), 1))
    return Objects(np.zeros(len(rows), int), sizes, rows[:, :3], velocities[:, :2], poses, spreads, chances)


def forecast(**parts):
    return Forecast(GRID, integrate(np.zeros((1, 6, 2)), 0.5), present=np.zeros((96, 128), "f4"), **parts)


def seen(time, speed):
    return Observation(time, np.eye(4), speed, STRAIGHT, None)


@given(manoeuvres, st.floats(0, 8))
def test_a_car_could_drive_any_candidate(manoeuvre, speed):
    candidate = roll_out(manoeuvre, GOAL, speed, 3.0)
    pushes = np.diff(candidate.speeds) / STEP_S
    assert pushes.min() >= -FULL_BRAKE - 1e-6 and pushes.max() <= MAX_ACCELERATION + 1e-6
    assert candidate.speeds.min() >= 0 and candidate.speeds.max() <= 8 + 1e-6
    assert np.allclose(candidate.poses[0, 0], 0, atol=0.06)
    assert candidate.distances[0, -1] <= max(manoeuvre[0, STOP], speed**2 / (2 * FULL_BRAKE)) + 0.3


def test_actions_lead_along_the_candidate_in_a_bend():
    angles = np.arange(100) / 30
    bend = Route(
        30 * np.stack([np.sin(angles), 1 - np.cos(angles), 0 * angles], 1), *map(np.full, [100] * 2, (8, 4))
    )
    candidate = roll_out(CRUISE[None], open_road(RouteFollower(bend, 8), pose()), 5.0, 3.0)
    assert np.allclose(integrate(candidate.actions(0.5), 0.5)[0, -1, :2, 2], candidate.poses[0, -1, :2], atol=0.4)


@given(st.floats(4, 9), st.floats(-5, 5), st.floats(-3.2, 3.2))
def test_risk_agrees_with_shapely(x, y, yaw):
    shapely = pytest.importorskip("shapely")
    ego = shapely.box(EGO_CENTRE - EGO_LENGTH / 2, -EGO_WIDTH / 2, EGO_FRONT, EGO_WIDTH / 2)
    other = shapely.affinity.rotate(shapely.box(x - 2.25, y - 0.9, x + 2.25, y + 0.9), yaw, use_radians=True)
    assume(ego.distance(other) > 0.02 or ego.intersection(other).area > 0.02)
    standing = roll_out(BRAKE[None], GOAL, 0.0, 3.0)
    risk = object_risk(standing, objects((x, y, yaw, 0)), 0.5, standing.speeds, 0.0)
    assert (risk.max() > 0.5) == ego.intersects(other)


def test_a_crossing_car_is_a_risk_only_to_who_is_there_at_the_time():
    candidates = roll_out(np.stack([CRUISE, BRAKE]), GOAL, 8.0, 3.0)
    risk = object_risk(
        candidates, objects((17, -16, np.pi / 2, 8), (17, -3, np.pi / 2, 8)), 0.5, 0 * candidates.speeds, 0
    )
    assert np.allclose(risk.max(-1), [[1, 0], [0, 0]], atol=0.01)


def test_refining_gets_closer_than_the_proposals():
    def best(refinements):
        _, costs = cross_entropy_search(
            np.linspace(LOWEST, HIGHEST, 12),
            lambda manoeuvres: roll_out(manoeuvres, GOAL, 4.0, 3.0),
            lambda some: abs(some.distances[:, -1] - 15) + abs(some.offsets[:, -1] - 0.3),
            PlannerConfig(refinements=refinements),
            np.random.default_rng(0),
        )
        return costs.min()

    assert best(3) < best(0) / 4


def reading(name, metres):
    return forecast(signal=np.eye(len(SIGNALS))[SIGNALS.index(name)], stop_line_m=metres)


@pytest.mark.parametrize("kind", [LIGHT, None])
def test_one_misreading_does_not_release_a_red_light(kind):
    signals, names = Signals([Gate(6.0, kind)]), ["red"] * 4 + ["green", "red", "none", "red", "green", "green"]
    rooms = [signals.room(0, seen(step / 2, 0), reading(name, 6)) for step, name in enumerate(names)]
    assert np.isfinite(rooms).tolist() == [True] * 9 + [False]


@pytest.mark.parametrize(("ahead", "stops"), [(25, True), (6, False)])
def test_amber_stops_only_who_still_can(ahead, stops):
    assert np.isfinite(Signals([Gate(ahead, LIGHT)]).room(0, seen(0, 8), reading("amber", ahead))) == stops


@pytest.mark.parametrize(("kind", "read"), [(SIGN, "none"), (None, "stop_sign")])
def test_a_sign_holds_until_the_car_has_halted_at_it(kind, read):
    signals = Signals([Gate(30.0, kind)])
    for start, speed, held in [(0, 0, True), (24, 1, True), (25, 0, False)]:
        signals.note_speed(start, speed)
        assert np.isfinite(signals.room(start, seen(start, speed), reading(read, 30 - start))) == held


@pytest.mark.parametrize(
    ("oncoming", "junction", "passes"), [(False, 150, True), (True, 150, False), (False, 25, False)]
)
def test_it_passes_an_obstacle_but_no_queue_and_not_into_traffic(oncoming, junction, passes):
    route = Route(STRAIGHT.points, STRAIGHT.speed_limit, np.where(np.arange(200) > junction, 3, FOLLOW_LANE))
    others = forecast(objects=objects((12, 0, 0, 0), *[(45, 3.3, np.pi, 10)] * oncoming))
    passing = Passing(route)
    goals = [passing.applied(GOAL, seen(step / 2, 0), others, 0.5) for step in range(10)]
    assert not goals[0].swerve.any()
    assert (goals[-1].swerve.max() > 2) == passes
