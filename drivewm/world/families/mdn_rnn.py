"""Ha and Schmidhuber's World Models (arXiv 1803.10122): a VAE, a mixture-density RNN and a linear controller."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from drivewm.world.families.config import MdnRnnConfig
from drivewm.world.families.latent import LatentModel, Outcome, mlp
from drivewm.world.families.manoeuvres import PUSHES
from drivewm.world.families.view import VIEW_VALUES


class Mixture(NamedTuple):
    """Of K Gaussians with diagonal covariance."""

    logits: Tensor  # (..., K)
    means: Tensor  # (..., K, size)
    log_spreads: Tensor

    def log_likelihood(self, values: Tensor) -> Tensor:
        errors = (values[..., None, :] - self.means) * (-self.log_spreads).exp()
        each = -(errors.square() / 2 + self.log_spreads + math.log(math.tau) / 2).sum(-1)
        return (each + self.logits.log_softmax(-1)).logsumexp(-1)

    def mean(self) -> Tensor:
        return (self.logits.softmax(-1)[..., None] * self.means).sum(-2)

    def sample(self, gumbel: Tensor, normal: Tensor, temperature: float) -> Tensor:
        chosen = (self.logits / temperature + gumbel).argmax(-1)[..., None, None]
        mean, log_spread = (part.take_along_dim(chosen, -2)[..., 0, :] for part in self[1:])
        return mean + normal * log_spread.exp() * temperature**0.5


class MixtureRnn(nn.Module):
    def __init__(self, size: int, width: int, components: int) -> None:
        super().__init__()
        self.size, self.components = size, components
        self.enter = nn.Sequential(nn.Linear(size + 2, width), nn.SiLU())
        self.cell, self.head = nn.GRUCell(width, width), nn.Linear(width, components * (1 + 2 * size))

    def step(self, memory: Tensor, code: Tensor, action: Tensor) -> Tensor:
        return self.cell(self.enter(torch.cat([code, action], dim=-1)).float(), memory).float()

    def memories(self, codes: Tensor, actions: Tensor) -> Tensor:
        """(B, T, width): after each of T codes and the action that follows it."""
        memory = codes.new_zeros(len(codes), self.cell.hidden_size)
        pairs = zip(codes.unbind(1), actions.unbind(1))
        return torch.stack([memory := self.step(memory, *pair) for pair in pairs], dim=1)

    def next_code(self, memory: Tensor, code: Tensor) -> Mixture:
        outputs = self.head(memory).float().unflatten(-1, (self.components, -1))
        logits, change, log_spreads = outputs.split([1, self.size, self.size], dim=-1)
        # Components that start wide all learn the same.
        return Mixture(logits[..., 0], code[..., None, :] + change, (log_spreads - 1.5).clamp(-5, 2))


class MdnRnn(LatentModel):
    """A latent is the VAE's code, then the RNN's memory of what came before it."""

    controller: Tensor

    def __init__(self, config: MdnRnnConfig) -> None:
        super().__init__()
        self.config, self.sizes, wide = config, [config.latent, config.width], 2 * config.width
        self.encoder, self.decoder = (
            mlp(VIEW_VALUES, wide, 2 * config.latent),
            mlp(config.latent, wide, VIEW_VALUES),
        )
        self.rnn = MixtureRnn(config.latent, config.width, config.components)
        self.outcome = Outcome(config.width, config)
        self.register_buffer("controller", torch.zeros(sum(self.sizes) + 1, 2))  # evolved, with no gradient

    def encode(self, view: Tensor) -> tuple[Tensor, Tensor]:
        """The code's mean, and the logarithm of its spread."""
        mean, log_spread = self.encoder(view).float().chunk(2, dim=-1)
        return mean, log_spread - 1

    def absorb(self, latent: Tensor | None, action: Tensor, view: Tensor) -> Tensor:
        memory = view.new_zeros(len(view), self.config.width) if latent is None else self._step(latent, action)[1]
        return torch.cat([self.encode(view)[0], memory], dim=-1)

    def _step(self, latent: Tensor, action: Tensor) -> tuple[Mixture, Tensor]:
        code, memory = latent.split(self.sizes, dim=-1)
        memory = self.rnn.step(memory, code, action)
        return self.rnn.next_code(memory, code), memory

    def advance(self, latent: Tensor, action: Tensor) -> Tensor:
        mixture, memory = self._step(latent, action)
        return torch.cat([mixture.mean(), memory], dim=-1)

    def view(self, latent: Tensor) -> Tensor:
        return self.decoder(latent[..., : self.config.latent]).float()

    def risk(self, latent: Tensor) -> Tensor:
        return self.outcome.logits(latent[..., self.config.latent :])[1]

    def decide(self, latent: Tensor, controllers: Tensor | None = None) -> Tensor:
        controllers = self.controller if controllers is None else controllers
        push, side = (latent @ controllers[..., :-1, :] + controllers[..., -1:, :]).unbind(-1)
        return torch.stack([push.clamp(min(PUSHES), max(PUSHES)), (side > 2).float()], dim=-1)

    def dream(self, controllers: Tensor, starts: Tensor, generator: torch.Generator) -> Tensor:
        """Each controller's mean return from (B, size) starts. They all meet the same chance."""
        config, shape = self.config, (len(controllers), len(starts))
        latent, returns, weight = starts.expand(*shape, -1), starts.new_zeros(shape), starts.new_ones(shape)
        for _ in range(config.horizon):
            mixture, memory = self._step(latent.flatten(0, 1), self.decide(latent, controllers).flatten(0, 1))
            gumbel = -torch.empty(len(starts), config.components).exponential_(generator=generator).log()
            normal = torch.randn(len(starts), config.latent, generator=generator)
            gumbel, normal = (part.to(starts.device).repeat(len(controllers), 1) for part in (gumbel, normal))
            code = mixture.sample(gumbel, normal, config.temperature)
            reward, discount = (part.view(shape) for part in self.outcome(memory))
            latent = torch.cat([code, memory], dim=-1).unflatten(0, shape)
            returns, weight = returns + weight * reward, weight * discount
        return returns.mean(1)
