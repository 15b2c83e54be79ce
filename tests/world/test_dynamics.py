import copy

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from drivewm.core.action import motion_of
from drivewm.core.grid import BevGrid
from drivewm.world import attention
from drivewm.world.alignment import aligned_history, recent
from drivewm.world.hints import hints_for
from drivewm.world.quantiser import Quantiser
from drivewm.world.sampling import Draw, decode_in_passes, decode_token_by_token, prefill
from drivewm.world.state import blank_frames
from drivewm.world.tracks import as_tracks

HISTORY, FRAMES = 2, 5  # more frames than the window, so that it slides


def random_clip(world, seed):
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    clip = blank_frames(world.perception, world.dynamics, rng.random((2, HISTORY + FRAMES, 2)) * (8, 0.1))
    clip.tokens.random_(64, generator=generator)
    clip.occupancy.uniform_(generator=generator)
    clip.text.normal_(generator=generator)
    tracks = as_tracks(clip.tracks.numpy())
    tracks["centre"], tracks["size"] = rng.uniform((5, -8, 1), (25, 8, 1), (*tracks.shape, 3)), (4, 2, 2)
    tracks["listed"] = rng.random(tracks.shape) < 0.2
    return clip


def context_of(world, clip):
    drawn = world.perception.decode(recent(clip.tokens, HISTORY)[0].flatten(0, 1)).maps
    return world.dynamics.context(clip, hints_for(world.perception, clip, drawn, HISTORY))


def logits_of(world, clip, one_pass):
    """(B, T, N, vocabulary), without a cache."""
    context = context_of(world, clip)
    hidden = world.dynamics.hidden(context, clip.tokens[:, HISTORY:], one_pass)
    return torch.cat(world.dynamics.token_logits(hidden, context.guess), dim=2)


class Teacher:
    """Stands in for a Draw: it notes the logits, and answers with the true tokens."""

    def __init__(self, tokens):
        self.chances, self.logits = tokens, []

    def __call__(self, logits, slots):
        self.logits.append(logits)
        return self.chances[:, slots]


@pytest.mark.parametrize("compiled", [False, True])
def test_cached_logits_equal_uncached_ones(world, compiled):
    clip, modes = random_clip(world, 0), ["prefill", "one pass", "by token", "one pass", "by token"]
    expected = logits_of(world, clip, torch.tensor([[mode == "one pass" for mode in modes]] * 2))
    model = copy.deepcopy(world.dynamics)
    graphs = []
    if compiled:  # traced, and run without a C++ compiler
        model.transformer.compile_steps(lambda graph, _: graphs.append(graph) or graph.forward)
    cache = model.transformer.empty_cache().fork(2)
    for step, mode in enumerate(modes):
        context, tokens = context_of(world, clip.frames(step, step + HISTORY + 1)), clip.tokens[:, HISTORY + step]
        teacher = Teacher(tokens)
        if mode == "prefill":
            prefill(model, context, tokens, cache)
            continue
        if mode == "one pass":
            decode_in_passes(model, context, cache, teacher, 1)
        else:
            decode_token_by_token(model, context, cache, teacher)
        torch.testing.assert_close(torch.cat(teacher.logits, 1), expected[:, step], atol=1e-3, rtol=1e-3)
    assert len(graphs) == compiled, "one graph serves every slot of every frame"


def test_enough_passes_equal_token_by_token(world):
    model, context = world.dynamics, context_of(world, random_clip(world, 0).frames(0, HISTORY + 1))
    draw = Draw(5, 1.0, torch.rand(2, model.token_slots, generator=torch.Generator().manual_seed(0)))
    exact, _ = decode_token_by_token(model, context, model.transformer.empty_cache().fork(2), draw)
    one, all_of_them = (
        decode_in_passes(model, context, model.transformer.empty_cache().fork(2), draw, passes)[0]
        for passes in (1, model.token_slots + 1)
    )
    assert torch.equal(all_of_them, exact) and not torch.equal(one, exact)


@pytest.mark.parametrize("one_pass", [False, True])
@pytest.mark.parametrize("field", ["tokens", "occupancy", "tracks", "action", "motion", "text"])
def test_no_prediction_depends_on_a_later_frame(world, field, one_pass):
    clip, modes = random_clip(world, 0), torch.full((2, FRAMES), one_pass)
    changed = getattr(clip, field).clone()
    changed[:, HISTORY + 2 :] = getattr(random_clip(world, 1), field)[:, HISTORY + 2 :]
    # A frame's action, text and layout lead into it. Its own content it may see only token by token.
    untouched = 3 if field == "occupancy" or (field == "tokens" and one_pass) else 2
    before, after = logits_of(world, clip, modes), logits_of(world, clip._replace(**{field: changed}), modes)
    assert torch.equal(before[:, :untouched], after[:, :untouched])
    assert not torch.equal(before[:, untouched], after[:, untouched])


@pytest.mark.parametrize("place", [3, 35])
def test_no_token_sees_itself_or_a_later_one(world, place):
    clip, modes = random_clip(world, 0), torch.zeros(2, FRAMES, dtype=torch.bool)
    changed = clip.tokens.clone()
    changed[:, -1, place:] = (changed[:, -1, place:] + 1) % 64
    before, after = (logits_of(world, each, modes)[:, -1] for each in (clip, clip._replace(tokens=changed)))
    assert torch.equal(before[:, : place + 1], after[:, : place + 1])
    assert not torch.equal(before[:, place + 1], after[:, place + 1])


@pytest.mark.parametrize("queries", [1, 7, 20])
def test_attention_in_blocks_equals_torchs(queries, monkeypatch):
    monkeypatch.setattr(attention, "QUERY_BLOCK", 3)
    query, key, value = torch.randn(3, 2, 2, 20, 8, generator=torch.Generator().manual_seed(0))
    expected = F.scaled_dot_product_attention(query, key, value, is_causal=True)[:, :, -queries:]
    torch.testing.assert_close(attention.attend(query[:, :, -queries:], key, value), expected)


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
