import json
from pathlib import Path

import av
import numpy as np
import pytest

import drivewm
from drivewm import InputError
from drivewm.core.action import motion_of
from drivewm.core.driving import EGO_CENTRE, TICK
from drivewm.core.geometry import transform_points
from drivewm.core.rig import Rig
from drivewm.planning.futures import risk_from_objects
from drivewm.sim.blind import Blind
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.world.tracks import invented_tracks, seen_from, stepped
from drivewm.world.trajectories import trajectories

QUICK = {"overrides": ["sampling.passes=1", "sampling.decoder_steps=0"], "futures": 2, "frames": 4}


@pytest.fixture(scope="module")
def branched(tmp_path_factory, recorded):
    out = tmp_path_factory.mktemp("branch")
    options = {"actions": ["recorded", "brake"], "edits": ["Add a car at 18, 0"], "weather": "rain night"}
    return drivewm.branch_scenarios(out, data=recorded, log="episode-00000", frame=8, **options, **QUICK)


def test_driving_into_an_added_vehicle_outranks_braking(branched):
    assert "vehicle 18,0" in branched["objects"]
    assert [future["action"] for future in branched["futures"]] == ["recorded", "recorded", "brake", "brake"]
    assert branched["mean_risk"]["recorded"] > 0.5 > branched["mean_risk"]["brake"]
    with av.open(str(Path(branched["gallery"]).parent / branched["futures"][0]["video"])) as video:
        assert len(list(video.decode())) == 3 + 4


def test_the_simulator_replays_the_imagined_tracks(branched, recorded, tmp_path):
    scenario = drivewm.load_routes(branched["scenarios"])[0]
    (replay,), simulator, driver = scenario.hazards, EmbeddedSimulator(), Blind()
    tick = simulator.reset(scenario, Rig())
    while simulator.scripts[0].started is None:
        tick = simulator.step(driver.act(tick.observation))
    wanted = transform_points(drivewm.open_data(recorded).logs[0].world_from_ego[8], np.array([[18.0, 0, 0]]))[0]
    actors = simulator.world.actors[list(simulator.scripts[0].cast)]
    assert np.hypot(actors["x"] - wanted[0], actors["y"] - wanted[1]).min() < 0.05
    assert scenario.weather_at(0).time_of_day == "night"

    player = min(replay.actors, key=lambda each: abs(each.path[0][1] + EGO_CENTRE - 18) + abs(each.path[0][2]))
    assert np.ptp([point[1:] for point in player.path], axis=0).max() < 0.02, "it was added standing"
    for _ in range(round(player.path[2][0] / TICK)):
        simulator.step(drivewm.Control(brake=1))
    x, y = transform_points(simulator.scripts[0].world_from_stage, np.array([player.path[2][1:3]]))[0]
    assert np.hypot(simulator.world.actors["x"] - x, simulator.world.actors["y"] - y).min() < 1e-6


def test_staged_futures_drive_and_export(branched, tmp_path):
    routes = branched["scenarios"]
    assert drivewm.drive("expert", routes, limit=1, out=tmp_path / "drive", video=False)["driving_score"] > 50
    exported = drivewm.export_routes(tmp_path / "routes.xml", routes=routes)["out"]
    assert drivewm.load_routes(exported) == drivewm.load_routes(routes)
    drivewm.export_openscenario(tmp_path / "osc", routes=routes, limit=1)
    assert "replay_0_0" in next((tmp_path / "osc").glob("*.xosc")).read_text()


def test_a_real_log_branches_onto_a_generated_street(real_data, tmp_path):
    kitti = real_data / "kitti_tracking"
    result = drivewm.branch_scenarios(tmp_path, data=kitti, frame=10, actions=["straight"], **QUICK)
    assert drivewm.load_routes(result["scenarios"])[0].town.startswith("gen-")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame": 0}, "no frame 0.5 s before frame 0"),
        ({"frame": 999}, "no frame 999"),
        ({"log": "nope"}, "no log called nope"),
        ({"edits": ["add horse 5,0"]}, "choose from vehicle, cyclist"),
        ({"edits": ["add car 500,0"]}, "the model sees x from"),
        ({"edits": ["add car 9,0 yaw=90"]}, "yaw is in radians"),
        ({"edits": ["remove 3,-20"]}, "sees no object within"),
        ({"edits": ["paint it red"]}, "expected add KIND"),
        ({"weather": "snow"}, "snow is not allowed; choose from"),
        ({"futures": 5000}, "the limits are"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(options, message, recorded, tmp_path):
    with pytest.raises(InputError, match=message):
        drivewm.branch_scenarios(tmp_path / "out", **{"data": recorded, "frame": 8} | options)
    assert not list(tmp_path.iterdir())


def test_trajectories_follow_objects_that_change_places_in_the_list():
    actions = np.array([[6.0, 0.05]] * 2)
    frames = [np.concatenate([invented_tracks(0, (30, 2), 0, (0, 0)), invented_tracks(2, (9, -4), 0, (0, 0))])]
    world = frames[0]
    for step in (1, 2):
        world = stepped(world, world["centre"][:, :2] + (1, 0.5), world["yaw"], 0.5)
        frames.append(seen_from(world, motion_of(actions[0], 0.5 * step))[::-1][:step])
    found = trajectories(frames, actions, 0.5)
    assert found.kinds.tolist() == [0, 2, 0]  # the vehicle was lost for a frame
    assert found.poses[1, :, :2] == pytest.approx(np.array([[9, -4], [10, -3.5], [11, -3]]), abs=1e-3)


def test_risk_sees_a_crash_between_two_frames():
    oncoming = invented_tracks(0, (11, 0), np.pi, (0, 0))
    passed = stepped(oncoming, np.array([[1.0, 0]]), oncoming["yaw"], 0.5)
    actions = np.array([[20.0, 0]])
    others = trajectories([oncoming, seen_from(passed, motion_of(actions[0], 0.5))], actions, 0.5)
    assert risk_from_objects(others, actions, 0.5) > 0.9


def test_mining_finds_the_pedestrian_and_the_same_place(recorded, tmp_path):
    result = drivewm.mine_scenarios(recorded, out=tmp_path, top=2)
    log = drivewm.open_data(recorded).logs[1]
    (onset,) = (event["time"] for event in log.header.episode["events"] if event["kind"] == "hidden_pedestrian")
    first = result["moments"][0]
    assert first["log"] == log.name and onset < first["time"] < onset + 4
    assert json.loads(Path(result["out"]).read_text())["moments"] == result["moments"]
    assert len(list(Path(result["gallery"]).parent.glob("*.mp4"))) == 2

    alike = drivewm.mine_scenarios(recorded, out=tmp_path, like="episode-00000:6", top=1, video=False)["moments"]
    assert [(moment["log"], moment["frame"]) for moment in alike] == [("episode-00001", 6)]
    with pytest.raises(InputError, match="expected LOG:FRAME"):
        drivewm.mine_scenarios(recorded, out=tmp_path, like="6")
