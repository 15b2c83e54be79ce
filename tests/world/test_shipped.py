"""The shipped weights do what the model card says, on a route that they never saw."""

from dataclasses import replace

import numpy as np
import pytest

import drivewm
from drivewm import InputError
from drivewm.api.config import SHIPPED, load_config
from drivewm.api.demo import PROMPTS
from drivewm.core.forecast import VEHICLE
from drivewm.core.scenario import Traffic, WeatherAt
from drivewm.core.weather import WEATHERS
from drivewm.sim.expert import Expert
from drivewm.sim.simulator import EmbeddedSimulator
from drivewm.world.commands import actions_for
from drivewm.world.config import SamplingConfig
from drivewm.world.edits import add_object, move_object, remove_object
from drivewm.world.film import stack_tokens
from drivewm.world.trajectories import trajectories

STRAIGHT = actions_for("straight", 6, 4, 0.5)[None]


@pytest.fixture(scope="module")
def model():
    return drivewm.load_model(device="cpu")


@pytest.fixture(scope="module")
def empty_road(model):
    changes = {
        "hazards": (),
        "traffic": Traffic(vehicles=0, parked=0),
        "weathers": (WeatherAt(weather=WEATHERS["ClearNoon"]),),
    }
    simulator, expert, frames = EmbeddedSimulator(), Expert(), []
    tick = simulator.reset(drivewm.load_routes("dev")[0].model_copy(update=changes), model.rig, True)
    while tick.observation.speed < 6 or tick.observation.frame is None:
        tick = simulator.step(expert.act(tick.observation))
        frames += filter(None, [tick.observation.frame])
    return model.observe_all(frames)


def test_they_are_small_and_are_the_tiny_preset():
    assert sum(path.stat().st_size for path in SHIPPED.folder.iterdir()) <= 20e6
    tiny = load_config("tiny")
    for stage in ("jepa", "objects", "tokenizer", "world", "decoder"):
        assert tiny.stored_model(stage, SHIPPED.config(stage)) == tiny.of_stage(stage)["model"]


def test_the_demos_prompts_change_the_light_and_need_no_t5(model, empty_road, monkeypatch):
    monkeypatch.setattr("drivewm.world.text._load_t5", None)
    imagined = model.sample(empty_road, STRAIGHT[:, :2].repeat(3, 0), SamplingConfig(), 0, model.prompt(PROMPTS))
    night, fog, sunset = model.perception.preview(stack_tokens(imagined)[:, -1])[:, 0, :, :24].mean((2, 3))
    assert night.mean() < -0.5 < fog.mean() and sunset[0] - sunset[2] > fog[0] - fog[2]


def test_an_inserted_vehicle_is_forecast_and_drawn(model, empty_road):
    def lane_cover(state):
        forecast, (*_, last) = model.imagine(state, STRAIGHT), model.sample(state, STRAIGHT, SamplingConfig(), 0)
        drawn = model.perception.decode(last.tokens).maps[0, 3].numpy()
        lane = forecast.grid.locate(np.stack([np.arange(5, 25, 0.5), np.zeros(40)], axis=1))[:2]
        return forecast.objects.painted(forecast.grid, forecast.now_from_ego)[0, -1][lane].max(), drawn[lane].max()

    assert min(lane_cover(add_object(empty_road, "vehicle", 16, 0, speed=5))) > 0.4 > max(lane_cover(empty_road))


def test_edits_find_their_object_and_leave_the_old_state_alone(empty_road):
    def vehicles(state):
        tracks = state.tracks[0]
        on_road = (tracks["score"] > 0.5) & (tracks["kind"] == VEHICLE) & (abs(tracks["centre"][:, 1]) < 4)
        return tracks["centre"][on_road, :2].tolist()

    added = add_object(empty_road, "vehicle", 16, 0)
    assert vehicles(move_object(added, 17, 1, 30, 2)) == [[30, 2]] and vehicles(added) == [[16, 0]]
    assert vehicles(remove_object(added, 16, 0)) == vehicles(empty_road) == []
    with pytest.raises(InputError, match="no object within 3 m"):
        remove_object(empty_road, 3, 0)
    with pytest.raises(InputError, match="choose from vehicle"):
        add_object(empty_road, "tank", 16, 0)


@pytest.mark.parametrize("speed", [0, 3])
def test_an_added_object_keeps_its_speed(model, empty_road, speed):
    state = add_object(empty_road, "vehicle", 12, 0, speed=speed)
    frames = model.sample(state, STRAIGHT, SamplingConfig(passes=1), 0)
    drawn = trajectories([state.tracks[0], *(frame.tracks[0] for frame in frames)], STRAIGHT[0], 0.5).poses[0, 1:]
    for path in (drawn, *model.imagine(state, STRAIGHT).objects.poses[0, 0]):
        steps = np.diff(path[:, :2], axis=0, prepend=[(12, 0)])
        assert np.hypot(*steps.T) == pytest.approx(np.full(4, speed / 2), abs=1e-3)
        assert path[-1, 0] == pytest.approx(12 + 2 * speed, abs=0.5)


def test_edits_show_in_the_forecasts_occupancy(model, empty_road):
    def occupied(state, *places):
        forecast = model.imagine(state, 0 * STRAIGHT)
        return forecast.grid.sample(forecast.occupancy[0, -1], np.array(places, float)).round().tolist()

    added = add_object(empty_road, "vehicle", 16, 0)
    assert occupied(empty_road, (16, 0)) == [0] and occupied(added, (16, 0)) == [1]
    seen = replace(added, unedited=None, maps=added.maps.clone().fill_(1))  # as if the scan had shown it
    assert occupied(remove_object(seen, 16, 0), (16, 0), (30, 0)) == [0, 1]


def test_a_forecast_carries_on_past_the_models_horizon(model, empty_road):
    state = add_object(empty_road, "vehicle", 12, 0, speed=4)
    short, long = (model.imagine(state, np.full((1, steps, 2), (6.0, 0))) for steps in (6, 10))
    assert np.array_equal(long.signal, short.signal) and np.array_equal(long.drivable, short.drivable)
    assert np.array_equal(long.objects.poses[..., :6, :], short.objects.poses)
    assert np.linalg.norm(np.diff(long.objects.poses[0, 0, :, :, :2], axis=1), axis=-1) == pytest.approx(2, 1e-3)
