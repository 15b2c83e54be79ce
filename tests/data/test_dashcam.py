import copy

import av
import numpy as np
import pytest

import drivewm
from drivewm import InputError, open_data

FRAMES = 40
B_FRAMES = "keyint=10:bframes=3:b-adapt=0:scenecut=0"


def write_video(path, codec="libx264", options=None, frames=FRAMES, rate=20):
    """Frame i is a flat grey of 20 + 4 i."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, options=options or {})
        stream.codec_context.width = stream.codec_context.height = 64
        for number in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((64, 64, 3), 20 + 4 * number, "u1"))))
        container.mux(stream.encode())
    return path


def shown(log, order):
    return [round((log.image(index, "front").mean() - 19.5) / 4) for index in order]


def x264(parameters=""):
    return "libx264", {"x264-params": f"{B_FRAMES}:qp=5:{parameters}"}


def x265(parameters=""):
    return "libx265", {"x265-params": f"{B_FRAMES}:qp=5:log-level=none:pools=none:{parameters}"}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((f"a.{suffix}", x264("open-gop=1")) for suffix in ("mp4", "avi", "mkv", "ts", "h264", "flv")),
        ("a.avi", x264()),
        ("a.mp4", x264("bframes=0:intra-refresh=1")),
        *((f"a.{suffix}", x265()) for suffix in ("mp4", "ts", "hevc")),
        ("a.avi", ("mpeg4", {"bf": "2", "g": "10", "qmax": "2"})),
        ("a.wmv", ("wmv2", {"g": "1", "qmax": "2"})),
        ("a.mpg", ("mpeg2video", {"bf": "2", "g": "10", "qmax": "2"})),
    ],
)
def test_frame_i_is_frame_i_in_any_order(tmp_path, name, encoding):
    (log,) = open_data(write_video(tmp_path / name, *encoding)).logs
    assert log.times == pytest.approx(np.arange(FRAMES) / 20) and (log.rig.rate_hz, log.missing_frames) == (20, 0)
    order = [*range(FRAMES), *range(FRAMES - 1, -1, -3), *range(1, FRAMES, 7), 9, 9]
    assert shown(log, order) == order and shown(copy.deepcopy(log), [10]) == [10]


def test_recordings_that_were_joined_keep_their_order(tmp_path):
    path = write_video(tmp_path / "a.ts", *x264())
    path.write_bytes(path.read_bytes() * 2)
    (log,) = open_data(path).logs
    assert len(log) == 2 * FRAMES and shown(log, [55, 15, 79, 40, 39]) == [15, 15, 39, 0, 39]


def test_a_recording_that_was_cut_starts_at_its_first_keyframe(tmp_path):
    path = write_video(tmp_path / "a.ts", *x264())
    with av.open(str(path)) as container:
        places = [packet.pos for packet in container.demux()]
    path.write_bytes(path.read_bytes()[places[4] :])
    (log,) = open_data(path).logs
    assert shown(log, range(len(log))) == list(range(10, FRAMES))


def test_a_stream_that_states_no_rate_asks_for_one(tmp_path):
    write_video(tmp_path / "a.hevc", *x265("vui-timing-info=0"))
    with pytest.raises(InputError, match="states no frame rate; set `rate_hz:`"):
        open_data(tmp_path)
    (tmp_path / "video.yaml").write_text("rate_hz: 10\nfov: 1.0")
    (log,) = open_data(tmp_path).logs
    assert (log.times[-1], log.rig.cameras[0].fov) == (3.9, 1.0)


@pytest.fixture
def with_telemetry(tmp_path):
    """What `inspect` finds in a video of 8 s with this CSV beside it."""
    write_video(tmp_path / "trip.mp4", frames=41, rate=5)

    def inspect(header, rows):
        (tmp_path / "trip.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        return drivewm.inspect(tmp_path)

    return inspect


@pytest.mark.parametrize(
    ("per_second", "seconds", "unit"), [(1, 8, "s"), (1, 8000, "s"), (1e3, 8, "ms"), (1e6, 9, "us")]
)
def test_times_without_a_unit_are_measured_against_the_video(with_telemetry, per_second, seconds, unit):
    times = np.arange(0, seconds + 0.1, 0.5)
    found = with_telemetry("time,speed,curvature", (f"{t * per_second},{min(2 * t, 20)},0" for t in times))
    assert (found["distance_m"], found["guesses"]["time_unit"]) == (64, unit)


def test_dropped_samples_are_counted(with_telemetry):
    found = with_telemetry(
        "time,speed,curvature\ns,km/h,1/m", ["0,36,0", "2,,0", "4,NaN,0", "4.5,36,0", "8,36,0", "9"]
    )
    assert (found["distance_m"], found["guesses"]["dropped_samples"]) == (80, 3)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([f"{ms},10,0" for ms in range(0, 60_000, 100)], "name their unit"),
        ([f"{frame},10,0" for frame in range(41)], "name their unit"),
        (["0,10,0", *(f"{t},,0" for t in range(1, 8)), "8,10,0"], "every sample from 0 to 8 s is dropped"),
    ],
)
def test_telemetry_that_may_not_fit_the_video_is_refused(with_telemetry, rows, cause):
    with pytest.raises(InputError, match=f"trip.csv.*{cause}"):
        with_telemetry("time,speed,curvature", rows)
