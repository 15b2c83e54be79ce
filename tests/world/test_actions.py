import numpy as np
import pytest

from drivewm import InputError
from drivewm.core.action import integrate
from drivewm.core.geometry import yaw_of
from drivewm.world.commands import GRIP, actions_for


@pytest.mark.parametrize(("command", "turn"), [("left", 90), (" Right", -90), ("straight", 0), ("5,0.02", 57.3)])
def test_commands_turn_as_named(command, turn):
    end = integrate(actions_for(command, 10, 20, 0.5), 0.5)[-1]
    assert np.degrees(yaw_of(end)) == pytest.approx(turn, abs=0.1)


def test_a_named_turn_at_speed_stays_within_grip():
    speed, curvature = actions_for("left", 40, 20, 0.5).T
    assert 0 < (speed**2 * curvature).max() < GRIP


@pytest.mark.parametrize("command", ["sideways", "5", "500,0", "5,2", "nan,0", "30,0.1", "nowhere.csv"])
def test_impossible_commands_are_refused(command):
    with pytest.raises(InputError, match=command):
        actions_for(command, 10, 4, 0.5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("speed,curvature\n4,0\n6,0.1\n", [(4, 0), (6, 0.1)]),
        ("\ufeffCurvature;Speed (km/h)\r\n0;36\r\n\r\n0,05;18\r\n", [(10, 0), (5, 0.05)]),
        ("time,speed,curvature\n7,2,0\n7.25,6,0.1\n7.5,8,0\n7.75,8,0\n", [(4, 0.075), (8, 0)]),
        ("time,speed,curvature\n0,3,0\n1,5,0\n", [(3, 0), (3, 0), (5, 0)]),
    ],
)
def test_a_file_is_resampled_to_the_models_steps(tmp_path, text, expected):
    path = tmp_path / "Plan.CSV"
    path.write_bytes(text.encode())
    np.testing.assert_allclose(actions_for(str(path), 0, None, 0.5), expected, atol=1e-9)
    assert actions_for(str(path), 0, 9, 0.5)[-1, 0] == pytest.approx(expected[-1][0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4,0\n", "no header row names the columns speed, curvature"),
        ("speed,curvature\n4,0\n30,0.2\n", "at 0.5 s: that turn needs"),
        ("time,speed,curvature\n0,4,0\n90000,4,0\n", "limit is 2000"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "plan.csv").write_text(text)
    with pytest.raises(InputError, match=f"plan.csv.*{cause}"):
        actions_for(str(tmp_path / "plan.csv"), 0, None, 0.5)
