import numpy as np
import pytest
import torch

from drivewm import InputError, open_data
from drivewm.core.action import integrate
from drivewm.core.checkpoint import Run
from drivewm.core.geometry import yaw_of
from drivewm.world.commands import actions_for
from drivewm.world.config import DecoderConfig, SamplingConfig
from drivewm.world.decoder import VideoDecoder
from drivewm.world.loading import load_world_model


@pytest.fixture(scope="module")
def world(run):
    return load_world_model(Run(run))


@pytest.fixture(scope="module")
def state(world, logs):
    log, state = open_data(logs).logs[0], None
    for index in (20, 25, 30):
        state = world.observe(log[index], state)
    return state


def test_futures_share_a_past_and_do_not_disturb_it(world, state):
    actions = np.stack([actions_for(name, 6, 4, 0.5) for name in ("left", "brake")])
    together = world.imagine(state, actions).occupancy
    assert np.allclose(world.imagine(state, actions[1:]).occupancy[0], together[1], atol=1e-4)
    assert abs(together[0] - together[1]).max() > 0.1


@pytest.mark.parametrize("one_pass", [False, True])
def test_samples_follow_the_seed_and_the_text(world, state, one_pass):
    def sample(text, seed):
        return world.sample(
            state, np.ones((1, 2, 2)) * (5, 0), text, SamplingConfig(one_pass=one_pass), seed
        ).tokens

    assert torch.equal(sample("rain", 0), sample("rain", 0))
    assert not torch.equal(sample("rain", 0), sample("rain", 1))
    assert not torch.equal(sample("rain", 0), sample("clear noon", 0))


def test_a_long_prompt_is_refused(world, state):
    with pytest.raises(InputError, match="limit is 64"):
        world.sample(state, np.zeros((1, 1, 2)), "rain " * 100, SamplingConfig(), 0)


def test_an_untrained_decoder_draws_the_preview():
    torch.manual_seed(0)
    preview = torch.rand(3, 3, 8, 16) - 0.5
    decoded = VideoDecoder(DecoderConfig(frames=2, channels=(32, 32))).decode(preview, steps=10, seed=0)
    assert 0.01 < (decoded - preview).std() < 0.1


@pytest.mark.parametrize(("command", "turn"), [("left", 90), (" Right", -90), ("straight", 0), ("5,0.02", 57.3)])
def test_commands_turn_as_named(command, turn):
    end = integrate(actions_for(command, 10, 20, 0.5), 0.5)[-1]
    assert np.degrees(yaw_of(end)) == pytest.approx(turn, abs=0.1)


@pytest.mark.parametrize("command", ["sideways", "5", "500,0", "5,2", "nan,0"])
def test_impossible_commands_are_refused(command):
    with pytest.raises(InputError, match=command):
        actions_for(command, 10, 4, 0.5)
