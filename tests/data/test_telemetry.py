import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivewm import InputError
from drivewm.data.telemetry import Telemetry, read_telemetry


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffTime,SPEED,Curvature\r\n0,10,0.01\r\n\r\n1.5,5,-0.02\r\n,,\r\n",
        "My trip\ncurvature;note;Time (s);Speed [km/h]\n0,01;a;0;36\n-0,02;b;1,5;18\n",
        'time_ms\tspeed_mps\tcurvature\tspeed_limit\n1500\t"5"\t-0.02\t9\n0\t10\t0.01\t9',
        "time (µs),speed (км/ч),curvature (m⁻¹)\n0,36,0.01\n1500000,18,-0.02",
        "timestamp,speed in km/h,curvature,rpm\n[ms],,(1/km),1/min\n0,36,10,900\n1500,18,-20,900",
        "time,speed,curvature\n,,0\n0,10,0.01\n1,#N/A,0\n1.5,5,-0.02\n2,5",
    ],
)
def test_telemetry_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert np.allclose(read_telemetry(tmp_path / "a.csv"), [[0, 10, 0.01], [1.5, 5, -0.02]])


def test_a_standing_car_needs_no_curvature(tmp_path):
    (tmp_path / "a.csv").write_text("time,speed,curvature\n-,-,-\n0,0,#DIV/0!\n1,2,#DIV/0!")
    telemetry = Telemetry.read(tmp_path / "a.csv")
    assert (telemetry.rows.tolist(), telemetry.dropped) == ([[0, 0, 0]], 1)


@given(
    st.lists(st.tuples(st.floats(0, 50), st.sampled_from([None, "", "NaN", "null"])), max_size=8),
    st.sampled_from([("m/s", 1), ("km/h", 3.6), ("MPH", 1 / 0.44704)]),
    st.sampled_from(",;\t|"),
)
def test_a_row_of_units_and_dropped_samples(tmp_path_factory, samples, unit, mark):
    samples, path = [*samples, (1.0, None)], tmp_path_factory.getbasetemp() / "logged.csv"
    rows = [("speed", "curvature"), (unit[0], "-")]
    rows += [(speed * unit[1] if dropped is None else dropped, 0) for speed, dropped in samples]
    path.write_text("\n".join(mark.join(map(str, row)) for row in rows))
    telemetry = Telemetry.read(path, untimed_step_s=0.5)
    expected = [(number / 2, speed, 0) for number, (speed, dropped) in enumerate(samples) if dropped is None]
    assert np.allclose(telemetry.rows, expected) and telemetry.dropped == len(samples) - len(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,speed\n0,1", "no header row"),
        ("time,speed (knots),curvature\n0,1,0", "unknown unit"),
        ("time,speed (узлы),curvature\n0,1,0", "unknown unit"),
        ("time,speed,curvature (°/m)\n0,1,0", "unknown unit"),
        ("time,speed,curvature\ns,%,1/m\n0,1,0", "line 2: unknown unit in '%'"),
        (
            "time,speed_mph,curvature\ns,km/h,1/m\n0,1,0",
            "line 2: gives speed in km/h, and the header gives it in mph",
        ),
        ("time,speed,curvature\n0,1,5,0", "line 2: 4 cells under a header of 3"),
        ("time,speed,curvature\n0,fast,0", "line 2: could not convert"),
        ("time,speed,curvature\n0,120,0", "line 2: speed must be within"),
        ("time,speed,curvature\n0,,0", "has no complete rows"),
        ("time_ms;speed;curvature\n0;1,5;0\n1.500;2;0", "line 3: '1.500' is ambiguous"),
    ],
)
def test_bad_telemetry_is_named(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"a.csv.*{cause}"):
        read_telemetry(tmp_path / "a.csv")
