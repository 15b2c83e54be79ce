import json
from dataclasses import replace

import numpy as np
import pytest
from gymnasium import make
from gymnasium.utils.env_checker import check_env

import drivewm
from drivewm import Camera, Control, InputError, Lidar, Rig, load_routes, open_data
from drivewm.core.hazards import HAZARDS, Merge
from drivewm.core.scenario import Traffic
from drivewm.evaluation.suites import reseeded
from drivewm.sim.blind import Blind
from drivewm.sim.collection import branch
from drivewm.sim.environment import DrivingEnv
from drivewm.sim.episode import run_episode
from drivewm.sim.expert import Expert
from drivewm.sim.maps.town import load_town
from drivewm.sim.scoring.rules import RULES
from drivewm.sim.simulator import EmbeddedSimulator

RIG = Rig(lidar=Lidar(), cameras=(Camera(),))


@pytest.fixture(scope="module")
def dev():
    return load_routes("dev", limit=8)  # each kind of hazard comes first once


def drive_on(simulator, ticks):
    """Everything observable, under controls that depend on the time alone."""
    trace = []
    for _ in range(ticks):
        tick = simulator.step(Control(0.45, 0, 0.01 * np.sin(simulator.world.time)))
        frame = tick.observation.frame
        readings = [frame.points, *frame.images.values()] if frame and frame.images else []
        trace.append(
            [
                part.tobytes()
                for part in (simulator.labels(), tick.observation.world_from_ego, tick.red_lights, *readings)
            ]
        )
    return trace


def episode(scenario, rig=RIG, ticks=150):
    simulator = EmbeddedSimulator()
    simulator.reset(scenario, rig)
    return drive_on(simulator, ticks)


def test_one_seed_gives_one_episode_whatever_the_sensors(dev):
    first = episode(dev[0])
    assert episode(dev[0]) == first
    assert episode(dev[0], Rig()) == [moment[:3] for moment in first]
    assert episode(reseeded(dev, 1)[0]) != first


@pytest.mark.parametrize("route", range(8))
def test_a_saved_state_carries_on_exactly(dev, route):
    simulator, other = EmbeddedSimulator(), EmbeddedSimulator()
    simulator.reset(dev[route], RIG)
    drive_on(simulator, 70)
    saved = simulator.save()
    original = drive_on(simulator, 120)
    other.reset(dev[route], RIG)
    for each in (simulator, other):
        each.restore(saved)
        assert drive_on(each, 120) == original


@pytest.mark.parametrize("kind", HAZARDS)
def test_each_hazard_catches_the_blind_agent_and_not_the_expert(dev, kind):
    scenario = next(scenario for scenario in dev if scenario.hazards[0].kind == kind)

    def collisions(agent, hazards):
        staged = scenario.model_copy(update={"hazards": hazards, "traffic": Traffic(vehicles=0, pedestrians=0)})
        rules = replace(RULES["bench2drive"], longest_s=20 if agent is Blind else 200)
        record = run_episode(EmbeddedSimulator(), agent, staged, load_town(scenario.town), rules).record
        assert agent is Blind or record.succeeded
        return sum("collisions" in kind for _, kind in record.meta["timeline"])

    assert (
        collisions(Blind, scenario.hazards[:1])
        > collisions(Blind, ())
        == collisions(Expert, scenario.hazards[:1])
        == 0
    )


def test_hazards_wait_for_the_ego_and_not_for_the_clock(dev):
    simulator = EmbeddedSimulator()
    for scenario in dev:
        simulator.reset(scenario, Rig())
        for _ in range(400):
            simulator.step(Control(brake=1))
        assert [script.started for script in simulator.scripts] == [None, None]


def test_a_hazard_with_no_room_is_listed(dev):
    simulator = EmbeddedSimulator()
    simulator.reset(dev[0].model_copy(update={"hazards": (Merge(at=5000),)}), Rig())
    assert simulator.unstaged == ("merge at 5000 m",)


def test_any_moment_of_a_log_can_be_branched(logs):
    log = open_data(logs).logs[1]
    simulator, tick = branch(log, 41)
    assert np.array_equal(tick.observation.frame.images["front"], log.image(41, "front"))
    assert np.array_equal(simulator.labels(), log.boxes(41))


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("episode*/**/*.*")}


def test_collection_resumes_and_does_not_depend_on_workers(logs, tmp_path):
    drivewm.collect(tmp_path, config="smoke", limit=1)
    assert drivewm.collect(tmp_path, config="smoke", workers=2)["recorded_now"] == 1
    assert files(tmp_path) == files(logs)
    with pytest.raises(InputError, match=r"other seed \(0, now 1\)"):
        drivewm.collect(tmp_path, config="smoke", seed=1)


def test_logs_hold_mistakes_their_outcomes_and_captions(tmp_path):
    overrides = ["collect.mistake_share=1", "rig.lidar=null", "rig.cameras=[]", "collect.longest_s=25"]
    drivewm.collect(tmp_path, limit=10, overrides=overrides)
    headers = [json.loads(path.read_text()) for path in tmp_path.glob("*/recording.json")]
    kinds = {event["kind"] for header in headers for event in header["episode"]["events"]}
    assert {"inattention", "swerve", "collisions_vehicle"} <= kinds and kinds & set(HAZARDS)
    assert len({caption for header in headers for caption in header["captions"]}) > 3 * len(headers)
    evaluation = {scenario.town for suite in ("dev", "test") for scenario in load_routes(suite)}
    assert not evaluation & {header["episode"]["scenario"]["town"] for header in headers}


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_environment_passes_gymnasiums_checks():
    environment = make("drivewm/Drive-v0").unwrapped
    check_env(environment)
    assert isinstance(environment, DrivingEnv)


def test_an_episodes_return_is_its_driving_score(dev):
    environment, total, done = DrivingEnv(dev[:1], rig=Rig()), 0, False
    seen, _ = environment.reset(seed=0)
    while not done:
        x, y = seen["route"][3]
        seen, reward, ended, truncated, info = environment.step(
            np.array([7 - seen["speed"][0], y / x], "f4").clip(-1, 1)
        )
        total, done = total + reward, ended or truncated
    assert total == pytest.approx(info["record"]["scores"]["score_composed"]) and 0 < total < 100
