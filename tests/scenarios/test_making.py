import pytest
from hypothesis import given
from hypothesis import strategies as st

import drivewm
from drivewm import InputError, Rig
from drivewm.scenarios.sentence import read_sentence
from drivewm.scenarios.template import Template
from drivewm.sim.simulator import EmbeddedSimulator


@pytest.mark.parametrize(
    ("sentence", "hazards", "others"),
    [
        ("a truck cuts in on a rainy night", [{"kind": "cut_in", "vehicle": "truck"}], {"weather": "rain night"}),
        ("The car ahead brakes hard, in fog.", [{"kind": "lead_brake"}], {"weather": "fog"}),
        ("a cyclist crosses at 18 km/h", [{"kind": "crossing_cyclist", "speed": 5}], {}),
        (
            "a pedestrian steps out from behind a parked truck in Town01",
            [{"kind": "hidden_pedestrian"}],
            {"town": "Town01"},
        ),
        (
            "roadworks block the lane, then a car runs a red light in heavy rain at dusk",
            [{"kind": "obstacle", "object": "barrier"}, {"kind": "red_light_runner"}],
            {"weather": ["HardRainSunset"]},
        ),
        ("a car cuts in 7.5 m ahead with no traffic", [{"kind": "cut_in", "vehicle": "car", "gap": 7.5}], {}),
        ("an unprotected left turn", [{"kind": "unprotected_left"}], {}),
    ],
)
def test_sentences(sentence, hazards, others):
    template = read_sentence(sentence)
    assert template.hazards == hazards and others.items() <= template.values.items()


@pytest.mark.parametrize(
    ("sentence", "cause"),
    [
        ("a moose crosses", "cannot stage 'moose'"),
        ("a truck cuts in in the snow", "cannot stage 'snow'"),
        ("a car does not brake", "cannot stage 'does not'"),
        ("a pedestrian cuts in", "only with a car or truck"),
        ("a car cuts in by day and by night", "cannot stage"),
        ("a car cuts in at 500 km/h", "above 0 and at most 30"),
        ("a truck", "cannot stage 'truck'"),
        ("", "describes nothing"),
    ],
)
def test_what_cannot_be_staged_is_refused(sentence, cause):
    with pytest.raises(InputError, match=cause):
        read_sentence(sentence)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"hazard": []}, "f: hazard: unknown key; choose from name, town"),
        ({"hazards": ["cutin"]}, "hazards.0.kind: cutin is not allowed; choose from lead_brake, cut_in"),
        ({"hazards": [{"kind": "cut_in", "gap": [5, 90]}]}, "hazards.0.gap: 90 .* at least 1 and at most 60"),
        ({"hazards": [{"kind": "cut_in", "vehicle": "bus"}]}, "choose from car, truck"),
        ({"traffic": {"cars": 3}}, "traffic.cars: unknown key; choose from vehicles"),
        ({"weather": "snow"}, "weather: snow is not allowed; choose from clear"),
    ],
)
def test_a_bad_field_is_named_with_its_allowed_values(values, message):
    with pytest.raises(InputError, match=message):
        Template(values, "f")


words = st.sampled_from(
    [*Template.KEYS, "kind", "cut_in", "merge", "gap", "vehicles", "rain", "car", "cuts in", "5 m"]
)
anything = st.recursive(
    st.none() | st.floats() | st.integers(-2, 99) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
)


@given(anything, st.lists(words | st.text(max_size=3)).map(" ".join))
def test_any_input_is_read_or_gets_one_line(values, sentence):
    for read in (lambda: Template(values, "f"), lambda: read_sentence(sentence)):
        try:
            assert read().weathers
        except InputError as error:
            assert "\n" not in str(error)


def test_scenarios_keep_to_their_ranges_and_are_all_staged(tmp_path):
    (tmp_path / "family.yaml").write_text(
        "town: gen-1\nweather: [rain night, FoggyNoon]\ntraffic: {vehicles: [2, 4]}\n"
        "hazards:\n  - {kind: Cut_In, vehicle: truck, gap: [6, 8]}\n  - {kind: merge, vehicles: [1, 2]}\n"
    )

    def made(count, name):
        return drivewm.load_routes(
            drivewm.make_scenarios(tmp_path / "family.yaml", out=tmp_path / name, count=count)["out"]
        )

    scenarios, simulator = made(5, "a.json"), EmbeddedSimulator()
    assert made(2, "b.json") == scenarios[:2] and len({each.waypoints for each in scenarios}) == 5
    for scenario in scenarios:
        simulator.reset(scenario, Rig())
        (cut_in, merge), weather = simulator.hazards, scenario.weather_at(0)
        assert simulator.hazards == scenario.hazards and cut_in.at < merge.at
        assert cut_in.vehicle == "truck" and 6 <= cut_in.gap <= 8 and merge.vehicles in (1, 2)
        assert (weather.condition, weather.time_of_day) in [("rain", "night"), ("fog", "day")]
    with pytest.raises(InputError, match="already exists"):
        made(1, "a.json")


@given(st.integers(1, 2999), st.sampled_from(["at {} m/s", "at {}m/s.", "({} m/s)", "at +{} m/s"]), st.booleans())
def test_a_speed_is_read_whole(hundredths, form, bare):
    number = f"{hundredths / 100:g}".removeprefix("0" * bare)
    (hazard,) = read_sentence(f"a pedestrian steps out {form.format(number)}").hazards
    assert hazard["speed"] == hundredths / 100


@pytest.mark.parametrize(
    "number", ["-5", "- 5", "\N{MINUS SIGN}5", "-.5", "1,5", "1.2.5", "3-5", "1/2", "<5", "1e1", "0"]
)
def test_a_number_is_never_read_in_part(number):
    for sentence in (f"a pedestrian steps out at {number} m/s", f"the car {number} m ahead brakes"):
        with pytest.raises(InputError, match=r"cannot stage|is not allowed"):
            read_sentence(sentence)


@pytest.mark.parametrize(
    "text",
    [
        "hazards: [cut_in]\nhazards: [obstacle]",
        "hazards: [cut_in]\nHazards:",
        "hazards: {kind: cut_in, gap: 3, Gap: 9}",
    ],
)
def test_a_key_that_is_given_twice_is_refused(text, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=r"mine\.yaml: .* is given twice"):
        drivewm.make_scenarios(tmp_path / "mine.yaml", out=tmp_path)


def test_numbers_that_yaml_leaves_as_words_still_make_a_range():
    assert Template({"hazards": {"kind": "cut_in", "gap": ["6", "1e1"]}}, "file").hazards[0]["gap"] == [6, 10]
    with pytest.raises(InputError, match="speed: true is not allowed"):
        Template({"hazards": {"kind": "cut_in", "speed": True}}, "file")
