import numpy as np
import pytest
import torch

from drivewm import Camera
from drivewm.core.action import integrate, motion_of
from drivewm.core.geometry import transform_points
from drivewm.world.config import DecoderConfig, SamplingConfig
from drivewm.world.decoder import VideoDecoder
from drivewm.world.decoder_conditions import Shot, Source, conditions_for
from drivewm.world.video import VideoStream
from drivewm.world.warp import warp

CAMERA = Camera(width=16, height=8)


@pytest.fixture
def decoder():
    torch.manual_seed(0)
    return VideoDecoder(DecoderConfig(frames=5, overlap=2, channels=(32, 32)), "", 4).eval()


def shots(count, source=Source.TOKENS):
    poses = integrate(np.tile((4.0, 0.05), (count, 1)), 0.5)
    return [Shot(source, torch.rand(3, 8, 16) - 0.5, pose) for pose in poses]


def test_an_untrained_decoder_draws_the_previews_in_overlapping_chunks(decoder, monkeypatch):
    previews, context, known = shots(7), shots(3, Source.KNOWN), []
    draw = decoder.draw
    monkeypatch.setattr(
        decoder, "draw", lambda given, *rest: known.append(given.known[0].tolist()) or draw(given, *rest)
    )
    decoded = list(
        VideoStream(decoder, CAMERA, SamplingConfig(decoder_steps=10, decoder_noise=1), 0).decode(
            previews, context
        )
    )
    assert known == [[True, True, False, False, False]] * 2 + [[True, True, False]]
    assert 0.01 < torch.stack([a.picture - b.picture for a, b in zip(decoded, previews, strict=True)]).std() < 0.1


def test_doubling_twice_keeps_the_frames_and_fills_the_arc(decoder):
    stream, frames = VideoStream(decoder, CAMERA, SamplingConfig(), 0), shots(4, Source.KNOWN)
    smooth = list(stream.doubled(stream.doubled(frames)))
    assert all(torch.equal(a.picture, b.picture) for a, b in zip(smooth[::4], frames, strict=True))
    arc = integrate(np.tile((4.0, 0.05), (16, 1)), 0.125)[3:]
    np.testing.assert_allclose([shot.pose for shot in smooth], arc, atol=1e-9)


@pytest.mark.parametrize("stills", [False, True])
def test_the_image_task_turns_the_temporal_layers_off(decoder, stills):
    torch.nn.init.normal_(decoder.unet.leave.weight)
    given, noisy = conditions_for(shots(3), CAMERA, torch.zeros(4), stills), torch.randn(1, 3, 3, 8, 16)
    other = torch.cat([noisy[:, :2], -noisy[:, 2:]], dim=1)
    first, second = (decoder.velocity(video, torch.tensor([300]), given)[:, 0] for video in (noisy, other))
    assert torch.allclose(first, second, atol=1e-5) == stills


@pytest.mark.parametrize("action", [(0, 0), (8, 0), (5, 0.08), (5, -0.08)])
def test_a_spot_on_the_road_is_warped_to_where_the_camera_would_see_it(action):
    camera, spot, motion = (
        Camera(width=256, height=128),
        np.array([[13.0, 1.0]]),
        motion_of(np.array([action], float), 0.5),
    )
    picture = torch.zeros(1, 3, 128, 256)
    (across,), (down,), _ = camera.project(np.pad(spot, ((0, 0), (0, 1))))
    picture[..., int(down), int(across)] = 1
    moved = warp(picture, torch.tensor(motion).float(), camera)[0][0, 0]
    (across,), (down,), _ = camera.project(
        np.pad(transform_points(np.linalg.inv(motion[0]), spot), ((0, 0), (0, 1)))
    )
    assert np.unravel_index(int(moved.argmax()), moved.shape) == pytest.approx((down - 0.5, across - 0.5), abs=1.6)


def test_attention_across_time_matches_diffusers():
    from diffusers.models.transformers.transformer_temporal import TransformerTemporalModel

    from drivewm.world.unet import AcrossTime

    theirs, ours, x = (
        TransformerTemporalModel(2, 32, 64, norm_num_groups=8),
        AcrossTime(64),
        torch.randn(6, 64, 4, 5),
    )
    ours.load_state_dict(theirs.state_dict())
    torch.testing.assert_close(ours(x, 3), theirs(x, num_frames=3).sample)
