"""Each family's arithmetic, against answers that are known."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import distributions

from drivewm.world.families.config import DreamerConfig, VideoJepaConfig
from drivewm.world.families.dreamer import START_EVERY, Dreamer, lambda_returns
from drivewm.world.families.latent import Steps, bins, two_hot
from drivewm.world.families.mdn_rnn import Mixture, MixtureRnn
from drivewm.world.families.rssm import balanced_kl, drawn
from drivewm.world.families.tree_search import Expansion, search
from drivewm.world.families.video_jepa import VideoJepa, masking_order
from drivewm.world.families.view import VIEW_VALUES


def fit(model, loss, steps, rate):
    optimiser = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], rate)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


def test_the_mixtures_likelihood_is_torchs():
    torch.manual_seed(0)
    mixture, values = Mixture(torch.randn(7, 3), torch.randn(7, 3, 4), torch.randn(7, 3, 4)), torch.randn(7, 4)
    parts = distributions.Independent(distributions.Normal(mixture.means, mixture.log_spreads.exp()), 1)
    oracle = distributions.MixtureSameFamily(distributions.Categorical(logits=mixture.logits), parts)
    torch.testing.assert_close(mixture.log_likelihood(values), oracle.log_prob(values))
    torch.testing.assert_close(mixture.mean(), oracle.mean)


def test_a_mixture_finds_both_ways_of_a_fork(one_thread):
    torch.manual_seed(0)
    start, actions, found = torch.zeros(128, 1), torch.zeros(128, 2), {}

    def nats(rnn):
        later = torch.randn(128, 1).sign() + 0.1 * torch.randn(128, 1)
        mixture = found[rnn.components] = rnn.next_code(rnn.step(torch.zeros(128, 16), start, actions), start)
        return -mixture.log_likelihood(later).mean()

    one, two = MixtureRnn(1, 16, 1), MixtureRnn(1, 16, 2)
    for rnn in (one, two):
        fit(rnn, lambda rnn=rnn: nats(rnn), 300, 1e-2)
    assert nats(two) < nats(one) - 1
    assert sorted(found[2].means[0, :, 0].tolist()) == pytest.approx([-1, 1], abs=0.1)


@given(st.floats(-60, 60))
def test_two_hot_weights_give_the_value_back(value):
    weights = two_hot(torch.tensor([value]))
    assert float((weights * bins(weights)).sum()) == pytest.approx(value, abs=1e-3)
    assert (weights > 0).sum() <= 2


def test_lambda_returns_by_hand():
    rewards, discounts, values = torch.tensor([[1.0, 2], [0.5, 0.9], [10, 20]])
    last = 2 + 0.9 * 20
    assert lambda_returns(rewards, discounts, values, 0.8).tolist() == pytest.approx(
        [1 + 0.5 * (0.2 * 10 + 0.8 * last), last]
    )


def test_the_kl_term_is_balanced_and_has_free_nats():
    torch.manual_seed(0)
    posterior, prior = (torch.randn(2, 8, 4).mul(2).softmax(-1).requires_grad_() for _ in range(2))
    plain = distributions.kl_divergence(*map(distributions.Categorical, (posterior, prior))).sum(-1).mean()
    assert balanced_kl(posterior, prior).item() == pytest.approx(1.1 * plain.item())
    pulls = torch.autograd.grad(balanced_kl(posterior, prior), (posterior, prior))
    torch.testing.assert_close(pulls[0], 0.1 * ((posterior / prior).log() + 1) / 2)
    torch.testing.assert_close(pulls[1], -posterior / prior / 2)
    assert not torch.autograd.grad(balanced_kl(prior, prior), prior)[0].any()


def test_uniform_numbers_pick_classes_by_their_chances():
    picks = drawn(torch.tensor([0.2, 0.0, 0.8]), torch.linspace(0.001, 1, 1000))
    assert torch.bincount(picks).tolist() == pytest.approx([200, 0, 800], abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_an_actor_that_only_dreams_heeds_a_cue_that_is_gone(seed, one_thread):
    """The first view says which side will pay, and later views say nothing."""
    torch.manual_seed(seed)
    model = Dreamer(
        DreamerConfig(width=32, groups=2, classes=4, horizon=2, length=4, discount=0.5, entropy_weight=0.1)
    )

    def episodes(count):
        cue, actions = torch.randint(2, (count,)), model.manoeuvres[torch.randint(8, (count, 4))]
        views = torch.zeros(count, 4, VIEW_VALUES)
        views[:, 0, 0] = 2.0 * cue - 1
        gain = (actions[..., 1] == cue[:, None]).float()
        return cue, Steps(views, actions, gain, torch.zeros_like(gain), torch.ones_like(gain))

    def loss():
        return model(episodes(128)[1], torch.rand(128, 4, 2), torch.rand(128, 4 // START_EVERY, 2, 3))["loss"]

    fit(model, loss, 500, 1e-2)  # each of ten seeds is right every time from step 300 on
    cue, steps = episodes(200)
    assert (model.decide(model.absorb_all(steps, 3))[:, 1] == cue).float().mean() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_search_with_the_true_model_matches_value_iteration(seed):
    """Four layers of five states. The search has a flat prior, and is told no values."""
    rng, states, discount = np.random.default_rng(seed), np.arange(21), 0.9
    following = (5 * (states[:, None] // 5 + 1) + rng.integers(5, size=(21, 3))).clip(max=20)
    rewards, values = rng.integers(3, size=(21, 3)) * (states < 20)[:, None], np.zeros(21)
    for _ in range(5):
        qualities = rewards + discount * values[following]
        values = qualities.max(1)

    def judged(reached, reward):
        going_on, flat = discount * (reached < 20).double(), torch.full((len(reached), 3), 1 / 3)
        return Expansion(reached, reward, going_on, flat, torch.zeros(len(reached)))

    def expand(state, action):
        return judged(torch.tensor(following)[state, action], torch.tensor(rewards).double()[state, action])

    verdict = search(judged(torch.arange(20), torch.zeros(20)), expand, 4000)
    np.testing.assert_allclose(qualities[states[:20], verdict.action], values[:20])
    np.testing.assert_allclose(verdict.value, values[:20], rtol=0.05)  # a mean over visits, some spent exploring
    assert (qualities[states, rewards.argmax(1)] < values).any(), "greed would do"
    np.testing.assert_allclose(verdict.policy.sum(1), 1)


@pytest.mark.parametrize("frames", [1, 2])
def test_the_context_shows_nothing_of_the_hidden_patches(frames):
    torch.manual_seed(0)
    config = VideoJepaConfig(frames=frames, channels=32, layers=1)
    encoder, order = VideoJepa(config).encoder, torch.from_numpy(masking_order(config, np.random.default_rng(0)))
    assert sorted(order.tolist()) == list(range(32))
    clip = torch.randn(1, frames, 3, 64, 128)
    changed, (row, column) = clip.clone(), divmod(int(order[0]), 8)
    changed[..., 16 * row : 16 * row + 16, 16 * column : 16 * column + 16] = 0
    assert torch.equal(encoder(clip, order[None, 20:]), encoder(changed, order[None, 20:]))
    assert not torch.equal(encoder(clip), encoder(changed))
