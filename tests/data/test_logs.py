import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivewm import Camera, InputError, Lidar, Rig, open_data
from drivewm.core.boxes import make_boxes
from drivewm.core.frame import Frame
from drivewm.core.geometry import pose
from drivewm.core.log import Situation
from drivewm.data.captions import manoeuvre
from drivewm.data.clips import clip_indices, split
from drivewm.data.readers import open_corpus
from drivewm.data.recording import Recorder

RIG = Rig(lidar=Lidar(), cameras=(Camera(width=6, height=4, depth=True, semantics=True),))


def frame(number):
    rng = np.random.default_rng(number)
    depth = rng.uniform(1, 200, (4, 6)).astype("f4")
    depth[0] = np.inf
    return Frame(
        time=number / 10,
        world_from_ego=pose(1e6 + number / 3, yaw=0.1),
        points=rng.uniform((-80, -80, -2, 0), (80, 80, 5, 1), (20 * number, 4)).astype("f4"),
        images={"front": rng.integers(256, size=(4, 6, 3), dtype="u1")},
        depths={"front": depth},
        semantics={"front": rng.integers(25, size=(4, 6), dtype="u1")},
        boxes=make_boxes([(1, 2, 3)] * number, size=(4, 2, 1), yaw=0.5, label="car", track=7),
    )


def record(folder, frames, finish=True):
    recorder = Recorder(folder, RIG)
    for number in range(frames):
        recorder.add(frame(number))
    if finish:
        recorder.finish(
            [f"caption {number}" for number in range(frames)],
            [Situation("fog", "day")] * frames,
            np.zeros((2 * frames, 3)),
            {},
        )


def test_a_recording_reads_back(tmp_path):
    record(tmp_path / "a", 3)
    record(tmp_path / "interrupted", 3, finish=False)
    (log,) = open_data(tmp_path).logs
    assert log.rig == RIG
    for number in range(3):
        written, read = frame(number), log[number]
        assert (read.time, read.caption) == (written.time, f"caption {number}")
        assert (log.situation(number).weather, read.road) == (("fog", "day"), None)
        assert np.array_equal(read.world_from_ego, written.world_from_ego)
        assert np.array_equal(read.boxes, written.boxes)
        assert np.array_equal(read.images["front"], written.images["front"])
        assert np.array_equal(read.semantics["front"], written.semantics["front"])
        assert np.allclose(read.points, written.points, atol=0.0015)
        assert np.allclose(read.depths["front"], written.depths["front"], atol=0.006)


def test_a_later_format_is_refused(tmp_path):
    record(tmp_path / "a", 1)
    header = tmp_path / "a/recording.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"version": 99}))
    with pytest.raises(InputError, match="version 99 needs a newer drivewm"):
        open_data(tmp_path)


def test_held_out_frames_are_never_trained_on(tmp_path):
    for name in "abc":
        record(tmp_path / name, 20)
    logs = open_data(tmp_path).logs
    training, held_out = split(logs)
    assert ([span.log.name for span in training], [span.log.name for span in held_out]) == (["a", "b"], ["c"])
    (training,), (held_out,) = split(logs[:1])
    assert training.stop + 2 <= held_out.start < held_out.stop == 20


@pytest.mark.parametrize(("limit", "training"), [(1, "a"), (2, "a"), (3, "ab"), (6, "abcde"), (9, "abcde")])
def test_a_limit_never_holds_out_a_training_log(tmp_path, limit, training):
    for name in "abcdef":
        record(tmp_path / name, 1)
    corpus = open_corpus(str(tmp_path), limit)
    assert ["".join(span.log.name for span in part) for part in (corpus.training, corpus.held_out)] == [
        training,
        "f",
    ]


def test_one_path_or_several_can_be_opened(tmp_path):
    for name in "ab":
        record(tmp_path / name, 1)
    assert [log.name for log in open_data(str(tmp_path / "b")).logs] == ["b"]
    assert [log.name for log in open_data([tmp_path / "b", str(tmp_path / "a")]).logs] == ["b", "a"]


@given(st.sets(st.integers(0, 60), min_size=1), st.integers(1, 4))
def test_clips_are_all_the_evenly_timed_runs(numbers, length):
    ordered = np.array(sorted(numbers))
    expected = [
        list(range(n, n + 3 * length, 3)) for n in ordered if numbers.issuperset(range(n, n + 3 * length, 3))
    ]
    assert ordered[clip_indices(ordered / 10, length, 0.3)].tolist() == expected


def test_captions_tell_the_past_only():
    times, actions = np.arange(21) / 10, np.tile([8.0, 0.0], (20, 1))
    actions[10:, 1] = 0.1
    assert [manoeuvre(actions, times, index) for index in (10, 11)] == ["driving straight", "turning left"]
