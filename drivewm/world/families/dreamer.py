"""DreamerV3: an actor and a critic that learn only from what the RSSM imagines."""

import copy

import torch
from torch import Tensor, nn

from drivewm.core.batch import pooled
from drivewm.world.families.config import DreamerConfig
from drivewm.world.families.latent import (
    BINS,
    LatentModel,
    Outcome,
    Steps,
    cross_entropy,
    expected,
    mlp,
    two_hot,
    view_error,
)
from drivewm.world.families.rssm import Rssm, chances_of, drawn
from drivewm.world.families.view import VIEW_VALUES

START_EVERY = 3  # of a sequence's steps, from which it imagines


def lambda_returns(rewards: Tensor, discounts: Tensor, values: Tensor, trace: float) -> Tensor:
    """For each of T states, from the (T, ...) reward, discount and value that come with the state after it."""
    returns = [values[-1]]
    for reward, discount, value in zip(rewards.flip(0), discounts.flip(0), values.flip(0)):
        returns.append(reward + discount * torch.lerp(value, returns[-1], trace))
    return torch.stack(returns[:0:-1])


class Dreamer(LatentModel):
    return_range: Tensor

    def __init__(self, config: DreamerConfig) -> None:
        super().__init__()
        self.config, self.rssm = config, Rssm(config)
        size, width = self.rssm.size, config.width
        self.decoder, self.outcome = mlp(size, width, VIEW_VALUES), Outcome(size, config)
        self.actor, self.critic = mlp(size, width, len(self.manoeuvres), 2), mlp(size, width, BINS, 2)
        for head in (self.actor, self.critic):
            nn.init.zeros_(head[-1].weight)  # type: ignore[arg-type]
            nn.init.zeros_(head[-1].bias)  # type: ignore[arg-type]
        self.slow_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.register_buffer("return_range", torch.zeros(()))  # a moving average, from percentile 5 to 95

    def absorb(self, latent: Tensor | None, action: Tensor, view: Tensor) -> Tensor:
        memory = self.rssm.step(latent, action)
        return self.rssm.latent(memory, self.rssm.posterior(memory, self.rssm.encoder(view)))

    def advance(self, latent: Tensor, action: Tensor, uniform: Tensor | None = None) -> Tensor:
        memory = self.rssm.step(latent, action)
        return self.rssm.latent(memory, self.rssm.prior(memory), uniform)

    def view(self, latent: Tensor) -> Tensor:
        return self.decoder(latent).float()

    def risk(self, latent: Tensor) -> Tensor:
        return self.outcome.logits(latent)[1]

    def decide(self, latent: Tensor) -> Tensor:
        return self.manoeuvres[self.actor(latent).argmax(-1)]

    def forward(self, steps: Steps, seeing: Tensor, dreaming: Tensor) -> dict[str, Tensor]:
        """Chance comes in as (B, T, groups) and (B, starts, horizon, groups + 1) uniform numbers."""
        latents, kl = self.rssm.observe(steps.view, steps.action, seeing)
        terms = {
            "view": self.config.sharpness * view_error(self.view(latents), steps.view),
            "kl": kl,
            **self.outcome.losses(latents[:, 1:], steps),
        }
        starts = latents[:, START_EVERY - 1 :: START_EVERY].detach().flatten(0, 1)
        behaviour, figures = self._behaviour(starts, dreaming.flatten(0, 1))
        return {"loss": torch.stack([*terms.values(), *behaviour.values()]).sum(), **terms, **behaviour, **figures}

    @torch.no_grad()
    def _imagine(self, latent: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
        """(horizon + 1, N, size) latents, and the (horizon, N) choices between them."""
        latents, choices = [latent], []
        for noise in uniform.unbind(1):
            choices.append(drawn(chances_of(self.actor(latents[-1])), noise[:, 0]))
            latents.append(self.advance(latents[-1], self.manoeuvres[choices[-1]], noise[:, 1:]))
        return torch.stack(latents), torch.stack(choices)

    def _behaviour(self, starts: Tensor, uniform: Tensor) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        latents, choices = self._imagine(starts, uniform)
        logits = self.critic(latents)
        with torch.no_grad():
            values, (rewards, discounts) = expected(logits), self.outcome(latents[1:])
            returns = lambda_returns(rewards, discounts, values[1:], self.config.trace)
            weights = torch.cat([torch.ones_like(discounts[:1]), discounts[:-1]]).cumprod(0)
            advantages = (returns - values[:-1]) / self.return_range.clamp(min=1)
            targets = two_hot(returns) + self.slow_critic(latents[:-1]).float().softmax(-1)
            low, high = pooled(returns).quantile(returns.new_tensor([0.05, 0.95]))
        chances = chances_of(self.actor(latents[:-1]))
        entropy, taken = (
            torch.special.entr(chances).sum(-1),
            chances.take_along_dim(choices[..., None], -1)[..., 0],
        )
        losses = {
            "actor": -(weights * (taken.log() * advantages + self.config.entropy_weight * entropy)).mean(),
            "critic": (weights * cross_entropy(logits[:-1], targets)).mean(),
        }
        return losses, {"return": returns.mean(), "return_range": high - low, "entropy": entropy.mean()}
