"""Broken sensors, late decisions, and the inputs of the SENSORS track."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from drivewm import Camera, Control, Lidar, Rig, load_routes
from drivewm.core.geometry import pose, transform_points
from drivewm.core.localiser import Localiser
from drivewm.core.route import FOLLOW_LANE, Route
from drivewm.core.sparse_route import PLAN, densified, thinned
from drivewm.sim import guard
from drivewm.sim.blind import Blind
from drivewm.sim.episode import Conditions, run_episode
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import EmbeddedSimulator


class Trusting(Blind):
    rig = Rig(lidar=Lidar(channels=4, columns=16), cameras=(Camera(width=8, height=8),), rate_hz=2)

    def act(self, observation):
        assert np.isfinite(observation.world_from_ego).all()
        assert observation.frame is None or np.isfinite(observation.frame.points).all()
        return super().act(observation)


def in_frame(**changes):
    return lambda seen: replace(seen, frame=seen.frame and replace(seen.frame, **changes))


FAULTS = {
    "the LiDAR scan is missing": in_frame(points=None),
    "the LiDAR scan is not finite": in_frame(points=np.full((9, 4), np.nan)),
    "camera front is missing": in_frame(images={}),
    "the sensors are silent": lambda seen: replace(seen, frame=None),
    "the pose or the speed is not finite": lambda seen: replace(seen, speed=np.nan),
}


def drive(scenario, simulator=None, agent=Trusting, **conditions):
    ticks = []
    record = run_episode(
        simulator or EmbeddedSimulator(),
        agent,
        scenario,
        load_town(scenario.town),
        RULES["bench2drive"],
        lambda _, tick, control: ticks.append((tick.observation, control)),
        Conditions(**conditions),
    ).record
    assert record.scores.score_route == 100, record.meta
    return record, ticks


@pytest.mark.parametrize("cause", FAULTS)
def test_a_broken_sensor_brakes_is_recorded_and_is_recovered_from(cause, street):
    class Faulty(EmbeddedSimulator):
        def step(self, control):
            tick = super().step(control)
            return (
                replace(tick, observation=FAULTS[cause](tick.observation))
                if 2.99 < self.world.time < 5.99
                else tick
            )

    record, ticks = drive(street(), Faulty())
    ((time, recorded),) = record.meta["faults"]
    assert recorded == cause and 3 <= time <= 3.2
    assert all(control.brake == 1 for seen, control in ticks if 3.2 < seen.time < 5.9)
    assert all(control.throttle > 0 for seen, control in ticks if 6 < seen.time < 6.5)


@pytest.mark.parametrize("deadline_ms", [None, 100])
def test_a_late_decision_brakes_only_under_a_deadline(deadline_ms, street, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(guard, "perf_counter", lambda: clock[0])

    class Dawdling(Trusting):
        def act(self, observation):
            clock[0] += 0.2 * (round(observation.time, 2) == 3)
            return super().act(observation)

    record, ticks = drive(street(), agent=Dawdling, deadline_ms=deadline_ms)
    assert record.meta["faults"] == ([(3.0, "the decision is late")] if deadline_ms else [])
    braking = [round(seen.time, 2) for seen, control in ticks if control[:2] == Control(0, 1)[:2]]
    assert braking == (np.arange(3, 3.49, 0.05).round(2).tolist() if deadline_ms else [])


def test_the_sensors_track_has_no_map_and_no_true_pose_or_route(street):
    simulator = EmbeddedSimulator()
    _, ticks = drive(street(), simulator, track="sensors")
    last = ticks[-1][0]
    assert last.opendrive is None and last.route.guesses
    assert not np.array_equal(last.route.points[:50], simulator.world.way.route.points[:50])
    assert 0.01 < np.hypot(*(ticks[0][0].world_from_ego @ (1.43, 0, 0, 1) - (*last.route.points[0], 1))[:2]) < 3


def test_the_localiser_beats_its_fixes_and_survives_nan():
    rng, localiser, errors = np.random.default_rng(0), Localiser(0.0), []
    for tick in range(400):
        angle = tick * 0.05 * 6 / 40
        true = 40 * np.array([np.sin(angle), 1 - np.cos(angle)])
        fix, yaw = true + rng.normal(0, 0.55, 2), angle
        fix, yaw = (fix * np.nan if tick % 50 == 9 else fix), (np.nan if tick % 30 == 7 else yaw)
        errors.append(np.hypot(*(localiser.update(tick * 0.05, fix, yaw, 6.0)[:2, 3] - true)))
    assert max(errors[40:]) < 0.25


@given(
    st.floats(7, 40),
    st.floats(-1.6, 1.6).filter(lambda turn: abs(turn) > 0.1),
    st.integers(5, 60),
    st.floats(-3, 3),
)
def test_one_of_the_guesses_follows_a_corner(radius, turn, lead, yaw):
    curvature = np.concatenate(
        [np.zeros(lead), np.full(int(abs(turn) * radius), np.sign(turn) / radius), np.zeros(40)]
    )
    line = np.cumsum(np.exp(1j * curvature.cumsum()))
    points = transform_points(pose(3, 4, yaw=yaw), np.stack([line.real, line.imag, 0 * curvature], axis=1))
    true = Route(points, np.ones(len(line)), np.full(len(line), FOLLOW_LANE))
    route, near = densified(thinned(true)), KDTree(true.pose_at(np.arange(0, true.length, 0.1))[0])
    errors = near.query(route.points[:, :2])[0]
    for first, lines in route.guesses:
        errors[first : first + lines.shape[1]] = near.query(lines)[0].max(1).min()
    assert errors.max() < 0.8


def test_a_sparse_plan_keeps_the_junctions():
    route = EmbeddedSimulator().reset(load_routes("dev", limit=1)[0], Rig()).observation.route
    plan, guessed = thinned(route), densified(thinned(route))
    assert len(plan) < route.length / 15 and np.linalg.norm(np.diff(plan["point"], axis=0), axis=1).max() < 51.1
    mouths = [each.points[np.flatnonzero(np.diff(each.in_junction))] for each in (route, guessed)]
    assert len(mouths[0]) and np.allclose(*mouths, atol=1.1)


def test_the_leaderboards_repeats_and_sudden_lane_changes_give_a_smooth_route():
    rows = [
        (0, 0, 4),
        (30, 0, 4),
        (29, 0, 4),
        (29, 0, 4),
        (60, 0, 5),
        (61, 3.5, 5),
        (100, 3.5, 3),
        (120, 3.5, 4),
        (140, 3.5, 4),
    ]
    route = densified(np.array([((x, y, 0), 0, command) for x, y, command in rows], PLAN))
    assert abs(route.yaw).max() < 0.2 and route.length == pytest.approx(140, abs=1)
    assert route.in_junction.sum() == pytest.approx(20, abs=1)
