"""MuZero (arXiv 1911.08265), learning from logs alone: every target is a fresh search, as in MuZero Unplugged."""

import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.world.families.config import MuZeroConfig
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
from drivewm.world.families.rssm import chances_of
from drivewm.world.families.tree_search import Expansion, Verdict, search
from drivewm.world.families.view import VIEW_VALUES


def _normalised(latent: Tensor) -> Tensor:
    return F.layer_norm(latent.float(), latent.shape[-1:])


class MuZero(LatentModel):
    def __init__(self, config: MuZeroConfig) -> None:
        super().__init__()
        self.config, width, size = config, config.width, config.width // 2
        self.representation, self.dynamics = mlp(VIEW_VALUES, width, size), mlp(size + 2, width, size)
        self.prediction, self.outcome = mlp(size, width, len(self.manoeuvres) + BINS), Outcome(size, config)
        self.probe = mlp(size, width, VIEW_VALUES)  # to forecast with. It teaches the latent nothing

    def absorb(self, latent: Tensor | None, action: Tensor, view: Tensor) -> Tensor:
        """A view holds speeds, so it needs no past."""
        return _normalised(self.representation(view))

    def advance(self, latent: Tensor, action: Tensor) -> Tensor:
        return _normalised(latent + self.dynamics(torch.cat([latent, 2 * action], dim=-1)))

    def view(self, latent: Tensor) -> Tensor:
        return self.probe(latent.detach()).float()

    def risk(self, latent: Tensor) -> Tensor:
        return self.outcome.logits(latent)[1]

    def _predict(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of the policy and of the value."""
        policy, value = self.prediction(latent).split([len(self.manoeuvres), BINS], dim=-1)
        return policy, value

    def _judged(self, latent: Tensor) -> Expansion:
        (policy, value), (reward, discount) = self._predict(latent), self.outcome(latent)
        return Expansion(latent, reward, discount, chances_of(policy), expected(value))

    @torch.no_grad()
    def search(self, latent: Tensor) -> Verdict:
        def expand(states: Tensor, choices: Tensor) -> Expansion:
            return self._judged(self.advance(states, self.manoeuvres[choices]))

        return search(self._judged(latent), expand, self.config.simulations)

    def decide(self, latent: Tensor) -> Tensor:
        return self.manoeuvres[self.search(latent).action]

    def decide_without_search(self, latent: Tensor) -> Tensor:
        return self.manoeuvres[self._predict(latent)[0].argmax(-1)]

    def forward(self, steps: Steps) -> dict[str, Tensor]:
        observed = self.absorb(None, steps.action, steps.view)
        _, policy, value = (
            torch.from_numpy(part).to(observed).unflatten(0, observed.shape[:2])
            for part in self.search(observed.flatten(0, 1))
        )
        unrolled = [observed[:, 0]]
        for action in steps.action[:, 1:].unbind(1):
            # Halving the gradient at each step keeps its sum the same for any length.
            unrolled.append(self.advance(torch.lerp(unrolled[-1], unrolled[-1].detach(), 0.5), action))
        latents = torch.stack(unrolled, dim=1)
        policy_logits, value_logits = self._predict(latents)
        terms = {
            "policy": cross_entropy(policy_logits, policy).mean(),
            "value": cross_entropy(value_logits, two_hot(value)).mean(),
            "consistency": self.config.consistency_weight * F.mse_loss(latents[:, 1:], observed[:, 1:].detach()),
            "probe": view_error(self.view(latents), steps.view),
            **self.outcome.losses(latents[:, 1:], steps),
        }
        return {"loss": torch.stack(list(terms.values())).sum(), **terms, "return": value.mean()}
