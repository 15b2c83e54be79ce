import math

import pytest

from drivewm import InputError
from drivewm.api.config import load_config
from drivewm.core.scenario import Scenario
from drivewm.core.settings import PRESETS
from drivewm.core.weather import WEATHERS


@pytest.mark.parametrize("preset", [path.stem for path in PRESETS.glob("*.yaml")])
def test_presets_load(preset):
    assert load_config(preset).train.jepa.steps > 0


def test_files_extend_presets_and_overrides_come_last(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_bytes(b"\xef\xbb\xbfextends: Smoke\r\n\r\nworld:\r\n  layers: 5\r\n  window: 3\r\n")
    config = load_config(path, ["world.window=4", "train.world.learning_rate=1e-4"])
    assert (config.world.width, config.world.layers, config.world.window) == (32, 5, 4)
    assert config.train.world.learning_rate == 1e-4


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("world.layerz=3", "world.layerz: unknown key"),
        ("world.layers=0", "greater than 0"),
        ("world.step_s=.nan", "finite"),
        ("world.layers", "expected key=value"),
        ("jepa.voxels.upper=[51, 24, 3]", "x range must be a positive multiple of 2 m"),
        ("jepa.voxels.upper=[52, 24, 1]", "holds 20 voxels, and the backbone needs 24"),
        ("tokenizer.image.width=100", "multiples of 8"),
    ],
)
def test_bad_settings_get_one_line(override, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load_config("tiny", [override])
    assert "\n" not in str(caught.value)


def test_a_file_cannot_extend_itself(tmp_path):
    (tmp_path / "loop.yaml").write_text("extends: loop.yaml")
    with pytest.raises(InputError, match="leads back"):
        load_config(tmp_path / "loop.yaml")


@pytest.mark.needs("carla")
def test_weather_presets_match_carla():
    import carla

    for name in (name for name in WEATHERS if not name.startswith("Foggy")):
        ours, theirs = WEATHERS[name], getattr(carla.WeatherParameters, name)
        shares = (theirs.cloudiness, theirs.precipitation, theirs.precipitation_deposits, theirs.fog_density)
        assert [100 * value for value in (ours.cloudiness, ours.rain, ours.puddles, ours.fog)] == pytest.approx(
            shares
        )
        assert (math.degrees(ours.sun_altitude), ours.fog_distance) == pytest.approx(
            (theirs.sun_altitude_angle, theirs.fog_distance)
        )


def test_weather_changes_along_a_route():
    weathers = [{"progress": 1, "weather": "hardrainnoon"}, {"progress": 0.5, "weather": "ClearNoon"}]
    scenario = Scenario(name="a", town="gen-1", waypoints=[{"x": 0, "y": 0}] * 2, weathers=weathers)
    assert [scenario.weather_at(progress).rain for progress in (0, 0.5, 0.75, 1)] == [0, 0, 0.5, 1]
