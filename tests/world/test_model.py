import dataclasses

import numpy as np
import pytest
import torch

from drivewm import InputError, open_data
from drivewm.world.commands import actions_for
from drivewm.world.config import SamplingConfig
from drivewm.world.film import stack_tokens
from drivewm.world.sampling import Draw, guidance_scales

AHEAD = np.ones((1, 2, 2)) * (5, 0)


@pytest.mark.parametrize("knows_objects", [True, False], ids=["by paths", "rolled out"])
def test_futures_share_a_past_and_do_not_disturb_it(world, state, knows_objects, monkeypatch):
    monkeypatch.setattr(world, "knows_objects", knows_objects)
    actions = np.stack([actions_for(name, 6, 8, 0.5) for name in ("left", "brake")])
    together = world.imagine(state, actions).occupancy
    assert np.allclose(world.imagine(state, actions[1:]).occupancy[0], together[1], atol=1e-4)
    assert abs(together[0] - together[1]).max() > 0.1


@pytest.mark.parametrize("passes", [0, 1, 3])
def test_samples_follow_the_seed_the_text_and_the_guidance(world, state, passes):
    def sample(text, seed=0, negative="", steered=True, **changes):
        config = SamplingConfig(passes=passes, **changes)
        return stack_tokens(world.sample(state, AHEAD, config, seed, world.prompt([text], negative), steered))

    rain = sample("rain")
    assert torch.equal(rain, sample(" Rain."))
    for other in (
        sample("rain", 1),
        sample("clear noon"),
        sample("rain", negative="fog"),
        sample("rain", steered=False),
    ):
        assert not torch.equal(rain, other)
    assert not torch.equal(rain, sample("rain", guidance=0))
    assert torch.equal(sample("rain", negative="rain"), sample("rain", guidance=0))


def test_guidance_is_gaias():
    logits = torch.tensor([[[1.0, 0.0]], [[3.0, 0.0]]])  # the text likes the first token less than no text does
    chosen = [
        Draw(1, 1.0, torch.zeros(1, 1), torch.tensor([t]))(logits, slice(0, 1)).item() for t in (0.0, 0.49, 0.51)
    ]
    assert chosen == [0, 0, 1]
    config = SamplingConfig(guidance=4, guidance_floor=0.5, guidance_plateau=2, guidance_frames=2)
    scales = torch.stack([guidance_scales(config, frame, [3]) for frame in range(5)])
    torch.testing.assert_close(scales, torch.tensor([1, 1, 0.5, 0, 0])[:, None] * torch.tensor([4.0, 3, 2]))


def test_top_k_draws_in_proportion():
    logits, chances = (
        torch.tensor([0.1, 0.6, 0.05, 0.25]).log().expand(1, 1000, 4),
        torch.arange(0.5, 1000)[None] / 1000,
    )
    assert Draw(2, 1.0, chances)(logits, slice(None))[0].bincount().tolist() == [0, 706, 0, 294]


def test_a_long_rollout_keeps_only_its_window(world, state):
    rollout, sizes = world.rollout(state, 2, SamplingConfig(passes=1), 0), set()
    for _ in range(8):
        rollout.step(AHEAD.repeat(2, 0))
        sizes.add((rollout.state.cache.entries.numel(), *(field.numel() for field in rollout.state.past)))
    assert len(sizes) == 1


def test_a_long_prompt_is_refused(world):
    with pytest.raises(InputError, match="limit is 64"):
        world.prompt(["rain " * 100])


@pytest.mark.parametrize(
    ("lacking", "named"), [({"points": None}, "no LiDAR"), ({"images": {}}, "camera 'front'")]
)
def test_a_missing_sensor_is_named(world, logs, lacking, named):
    with pytest.raises(InputError, match=named):
        world.observe(dataclasses.replace(open_data(logs).logs[0][0], **lacking), None)


def test_frames_at_another_rate_and_impossible_actions_are_refused(world, state, logs):
    with pytest.raises(InputError, match=r"0\.1 s after the last; the model needs 0\.5"):
        world.observe(open_data(logs).logs[0][31], state)
    with pytest.raises(InputError, match="speed must be within 60"):
        world.sample(state, AHEAD * np.nan, SamplingConfig(), 0)
