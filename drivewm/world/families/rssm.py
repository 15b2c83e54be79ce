"""DreamerV3's recurrent state-space model (arXiv 2301.04104). A latent is memory, then one-hot variables."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.world.families.config import DreamerConfig
from drivewm.world.families.latent import mlp
from drivewm.world.families.view import VIEW_VALUES

UNIFORM_SHARE = 0.01
DYNAMICS_WEIGHT, REPRESENTATION_WEIGHT = 1.0, 0.1


def chances_of(logits: Tensor) -> Tensor:
    """Nothing is ever ruled out, which keeps the KL terms small."""
    return logits.float().softmax(-1) * (1 - UNIFORM_SHARE) + UNIFORM_SHARE / logits.shape[-1]


def drawn(chances: Tensor, uniform: Tensor) -> Tensor:
    """The class that (...) uniform numbers pick from (..., classes) chances."""
    return (chances.cumsum(-1) < uniform[..., None]).sum(-1).clamp(max=chances.shape[-1] - 1)


def balanced_kl(posterior: Tensor, prior: Tensor, free_nats: float = 1.0) -> Tensor:
    """Of (..., groups, classes) chances. The prior is pulled ten times as hard as the posterior."""

    def kl(first: Tensor, second: Tensor) -> Tensor:
        return (first * (first.log() - second.log())).sum((-2, -1)).clamp(min=free_nats).mean()

    dynamics, representation = kl(posterior.detach(), prior), kl(posterior, prior.detach())
    return DYNAMICS_WEIGHT * dynamics + REPRESENTATION_WEIGHT * representation


class Rssm(nn.Module):
    def __init__(self, config: DreamerConfig) -> None:
        super().__init__()
        self.width, self.shape = width, shape = config.width, (config.groups, config.classes)
        variables = shape[0] * shape[1]
        self.size, self.free_nats = width + variables, config.free_nats
        self.enter = nn.Sequential(nn.Linear(variables + 2, width), nn.LayerNorm(width), nn.SiLU())
        self.cell = nn.GRUCell(width, width)
        self.encoder = mlp(VIEW_VALUES, width, width)
        self.to_prior, self.to_posterior = mlp(width, width, variables), mlp(2 * width, width, variables)

    def step(self, latent: Tensor | None, action: Tensor) -> Tensor:
        """The next memory."""
        if latent is None:
            return action.new_zeros(len(action), self.width)
        # Two numbers would be lost among the one-hot variables.
        inputs = self.enter(torch.cat([latent[:, self.width :], 2 * action], dim=1))
        return self.cell(inputs.float(), latent[:, : self.width]).float()

    def prior(self, memory: Tensor) -> Tensor:
        return chances_of(self.to_prior(memory).unflatten(-1, self.shape))

    def posterior(self, memory: Tensor, encoded: Tensor) -> Tensor:
        return chances_of(self.to_posterior(torch.cat([memory, encoded], dim=-1)).unflatten(-1, self.shape))

    def latent(self, memory: Tensor, chances: Tensor, uniform: Tensor | None = None) -> Tensor:
        """A sample, whose gradient passes straight through. Without `uniform` numbers, the mean."""
        if uniform is not None:
            chances = F.one_hot(drawn(chances.detach(), uniform), chances.shape[-1]) + chances - chances.detach()
        return torch.cat([memory, chances.flatten(1)], dim=1)

    def observe(self, views: Tensor, actions: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
        """(B, T, size) latents, and the KL loss."""
        latents: list[Tensor] = []
        posteriors = []
        for encoded, action, noise in zip(self.encoder(views).unbind(1), actions.unbind(1), uniform.unbind(1)):
            memory = self.step(latents[-1] if latents else None, action)
            posteriors.append(self.posterior(memory, encoded))
            latents.append(self.latent(memory, posteriors[-1], noise))
        stacked = torch.stack(latents, dim=1)
        priors = self.prior(stacked[..., : self.width])
        return stacked, balanced_kl(torch.stack(posteriors, dim=1), priors, self.free_nats)
