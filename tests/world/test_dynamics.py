import numpy as np
import pytest
import torch

from drivewm.api.config import load_config
from drivewm.core.action import motion_of
from drivewm.core.forecast import BevGrid
from drivewm.world.alignment import aligned_history
from drivewm.world.clip import TokenClip
from drivewm.world.dynamics import Dynamics
from drivewm.world.quantiser import Quantiser
from drivewm.world.sampling import decode_one_pass, decode_token_by_token, prefill
from drivewm.world.tokenizers import Tokenizers

HISTORY, FRAMES = 2, 5  # more frames than the window, so that it slides


@pytest.fixture
def model():
    torch.manual_seed(0)
    config = load_config("smoke")
    model = (
        Dynamics(config.world, Tokenizers(config.tokenizer, config.jepa.voxels, 16), 8)
        .eval()
        .requires_grad_(False)
    )
    for parameter in model.parameters():  # layers that start at zero would hide a leak
        parameter.add_(0.05 * torch.randn_like(parameter))
    return model


def random_clip(model, seed):
    generator, size = torch.Generator().manual_seed(seed), (2, HISTORY + FRAMES)
    action = torch.rand(*size, 2, generator=generator) * torch.tensor([8, 0.1])
    return TokenClip(
        tokens=torch.randint(64, (*size, model.token_slots), generator=generator),
        occupancy=torch.rand(*size, model.grid.rows, model.grid.columns, generator=generator),
        action=action,
        motion=torch.from_numpy(motion_of(action.numpy(), 0.5)).float(),
        text=torch.randn(*size, 2, 8, generator=generator),
        present=torch.ones(size, dtype=torch.bool),
    )


def test_cached_logits_equal_uncached_ones(model):
    clip, modes = random_clip(model, 0), ["prefill", "one pass", "by token", "one pass", "by token"]
    image, bev, occupancy = model.predict(clip, torch.tensor([[mode == "one pass" for mode in modes]] * 2))
    cache = model.transformer.empty_cache().fork(2)
    for step, mode in enumerate(modes):
        context, tokens = model.context(clip.frames(step, step + HISTORY + 1)), clip.tokens[:, HISTORY + step]
        seen = []

        def true_token(logits, seen=seen, tokens=tokens):
            seen.append(logits)
            return tokens[:, len(seen) - 1, None]

        if mode == "prefill":
            prefill(model, context, tokens[:, None], cache)
            continue
        if mode == "one pass":
            torch.testing.assert_close(
                decode_one_pass(model, context, cache, true_token)[1], occupancy[:, step].sigmoid()
            )
        else:
            decode_token_by_token(model, context, cache, true_token)
        torch.testing.assert_close(torch.cat(seen, 1), torch.cat([image, bev], 2)[:, step], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("one_pass", [False, True])
@pytest.mark.parametrize("field", ["tokens", "occupancy", "action", "motion", "text"])
def test_no_prediction_depends_on_a_later_frame(model, field, one_pass):
    clip, modes = random_clip(model, 0), torch.full((2, FRAMES), one_pass)
    changed = getattr(clip, field).clone()
    changed[:, HISTORY + 2 :] = getattr(random_clip(model, 1), field)[:, HISTORY + 2 :]
    # A frame's action and text lead into it. Its own content it may see only token by token.
    untouched = 3 if field == "occupancy" or (field == "tokens" and one_pass) else 2
    before, after = model.predict(clip, modes), model.predict(clip._replace(**{field: changed}), modes)
    assert all(torch.equal(old[:, :untouched], new[:, :untouched]) for old, new in zip(before, after))
    assert not torch.equal(before[1][:, untouched], after[1][:, untouched])


def test_no_token_sees_itself_or_a_later_one(model):
    clip, modes = random_clip(model, 0), torch.zeros(2, FRAMES, dtype=torch.bool)
    changed, place = clip.tokens.clone(), model.image.count + 3
    changed[:, -1, place:] = (changed[:, -1, place:] + 1) % 64
    before, after = (
        torch.cat(model.predict(each, modes)[:2], 2)[:, -1] for each in (clip, clip._replace(tokens=changed))
    )
    assert torch.equal(before[:, : place + 1], after[:, : place + 1])
    assert not torch.equal(before[:, place + 1], after[:, place + 1])


def test_the_past_is_moved_into_the_present_frame():
    """Drive 4 m ahead, then a quarter circle to the left: a post that stood still shows up in one place."""
    grid = BevGrid(-8, -10, 1, 1, 20, 24)
    motion = motion_of(np.array([[0, 0], [4, 0], [np.pi, 0.5]]), 1.0)
    maps = torch.zeros(1, 3, 1, 20, 24)
    for frame, post in enumerate(np.array([[9.5, 6.5], [5.5, 6.5]])):
        maps[0, frame, 0][grid.locate(post)[:2]] = 1
    moved = aligned_history(maps, torch.from_numpy(motion)[None].float(), 2, grid)[0]
    row, column, _ = grid.locate(np.array([4.5, -3.5]))
    assert moved[:, row, column].tolist() == pytest.approx([1, 1], abs=1e-3)


def test_every_token_has_its_own_code():
    quantiser = Quantiser((8, 5, 3))
    tokens = torch.arange(quantiser.vocabulary)
    assert torch.equal(quantiser((0.999 * quantiser.codes(tokens)).atanh())[1], tokens)
