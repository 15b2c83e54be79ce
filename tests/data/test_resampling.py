import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivewm import Camera, InputError, Lidar, Mount, Rig, open_data
from drivewm.core.road import GREEN, LANE, RED, STOP_SIGN, own_signal
from drivewm.data.balance import balanced
from drivewm.data.clips import Clips, Span, log_actions
from drivewm.data.resampling import cropped_camera, matching_cameras, resample_image


@given(st.floats(-0.2, 0.2), st.floats(-0.1, 0.1), st.floats(1.2, 2.0), st.floats(-0.3, 0.3))
def test_a_far_light_lands_where_the_other_camera_sees_it(yaw, pitch, fov, bearing):
    source, target = Camera(width=400, height=240, fov=fov, mount=Mount(yaw=yaw, pitch=pitch)), Camera()
    light = 1e4 * np.array([[np.cos(bearing), np.sin(bearing), 0.05]])
    image, ((across,), (down,), _) = np.zeros((240, 400, 3), np.uint8), source.project(light)
    image[round(down) - 2 : round(down) + 2, round(across) - 2 : round(across) + 2] = 255
    seen, ((across,), (down,), _) = resample_image(image, source, target)[..., 0], target.project(light)
    assert np.unravel_index(seen.argmax(), seen.shape) == pytest.approx((down - 0.5, across - 0.5), abs=1)


def test_cropping_keeps_the_middle_of_a_wide_picture():
    wide = Camera(width=600, height=100, centre=(280, 40))
    image = np.broadcast_to(np.arange(600)[:, None] // 3, (100, 600, 3)).astype(np.uint8)
    assert resample_image(image, wide, cropped_camera(wide, 50, 100))[25, [0, -1], 0] == pytest.approx(
        [67, 133], abs=1
    )


def test_sensors_are_matched_by_direction_and_a_missing_one_is_named(logs):
    log = open_data(logs).logs[0]
    assert [camera.name for camera in matching_cameras(log, Rig(cameras=(Camera(name="CAM_FRONT"),)))] == ["front"]
    with pytest.raises(InputError, match="no camera that looks the way of the model's 'front'"):
        matching_cameras(log, Rig(cameras=(Camera(mount=Mount(yaw=3)),)))
    log.rig = Rig()
    with pytest.raises(InputError, match="no LiDAR"):
        matching_cameras(log, Rig(lidar=Lidar()))


def test_balancing_favours_rare_speeds_and_drops_no_clip(logs):
    log = open_data(logs).logs[0]
    clips = Clips([(log, Span(log, 0, len(log)).clips(2, 0.1))])
    bins = np.digitize(log_actions(log)[:, 0], (0.2, 3, 7))
    ((_, even),), ((_, drawn),) = (balanced(clips, exponent).parts for exponent in (0, 0.5))
    before, after = (np.bincount(bins[frames[:, 0]]) / len(frames) for frames in (even, drawn))
    assert before == pytest.approx(np.bincount(bins) / len(bins))
    assert after.max() < before.max() and set(drawn[:, 0]) == set(even[:, 0])


def test_road_labels_put_the_ego_on_a_lane_and_the_expert_behind_red_lights(tmp_path):
    import drivewm

    overrides = ["rig.lidar=null", "rig.cameras=[]", "rig.rate_hz=2", "collect.mistake_share=0"]
    drivewm.collect(tmp_path, limit=4, overrides=overrides)
    waits, crossings = [], []
    for log in open_data(tmp_path).logs:
        roads, speeds = [log.road(index) for index in range(len(log))], log_actions(log)[:, 0]
        assert all(np.hypot(*road["centre"][road["kind"] == LANE, :2].T).min() < 2.5 for road in roads)
        signals = [own_signal(road) for road in roads]
        waits += [far for (kind, far), speed in zip(signals, speeds) if kind in (RED, STOP_SIGN) and speed < 0.1]
        crossings += [
            kind for (kind, far), speed in zip(signals, speeds) if kind >= RED and far < 3.5 and speed > 2
        ]
    assert 3.9 < min(waits) < 5.5 and RED not in crossings and GREEN in crossings
