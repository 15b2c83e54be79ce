"""What the families that learn from reward have in common."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.batch import divisor
from drivewm.world.families.config import RewardConfig
from drivewm.world.families.manoeuvres import MANOEUVRES
from drivewm.world.families.view import EMPHASIS

BINS, WIDEST = 41, 4.2  # the last bin is at exp(WIDEST) - 1
REWARD_WEIGHT, CONTINUATION_WEIGHT = 4.0, 10.0  # or the latent would spend itself on the view


class Steps(NamedTuple):
    """(B, T, ...) of a drive. All but the view tell of the step that led to it."""

    view: Tensor
    action: Tensor  # a push and a side
    gain: Tensor
    failed: Tensor
    counts: Tensor  # whether the referee would have noticed an infraction


def mlp(inputs: int, width: int, outputs: int, layers: int = 1) -> nn.Sequential:
    hidden = [nn.Linear(size, width) for size in (inputs, *[width] * (layers - 1))]
    parts = [part for linear in hidden for part in (linear, nn.LayerNorm(width), nn.SiLU())]
    return nn.Sequential(*parts, nn.Linear(width, outputs))


def bins(like: Tensor) -> Tensor:
    """Evenly spaced in the signed logarithm, as in DreamerV3."""
    logs = torch.linspace(-WIDEST, WIDEST, BINS, device=like.device)
    return logs.sign() * logs.abs().expm1()


def two_hot(values: Tensor) -> Tensor:
    """(..., BINS) weights on the two nearest bins, whose mean is the value."""
    edges = bins(values)
    above = torch.bucketize(values.contiguous(), edges).clamp(1, BINS - 1)
    share = ((values - edges[above - 1]) / (edges[above] - edges[above - 1])).clamp(0, 1)[..., None]
    return F.one_hot(above, BINS) * share + F.one_hot(above - 1, BINS) * (1 - share)


def expected(logits: Tensor) -> Tensor:
    return (logits.float().softmax(-1) * bins(logits)).sum(-1)


def cross_entropy(logits: Tensor, chances: Tensor) -> Tensor:
    return -(chances * logits.float().log_softmax(-1)).sum(-1)


def view_error(guess: Tensor, view: Tensor) -> Tensor:
    """The mean over all but the last axis."""
    return ((guess - view).square() * view.new_tensor(EMPHASIS)).sum(-1).mean()


class Outcome(nn.Module):
    """The reward head and the continuation head."""

    def __init__(self, inputs: int, config: RewardConfig) -> None:
        super().__init__()
        self.config, self.layers = config, mlp(inputs, config.width, BINS + 1)

    def logits(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Of the gain's bins, and of an infraction."""
        outputs = self.layers(features).float()
        return outputs[..., :-1] - bins(outputs).abs(), outputs[..., -1] - 4  # near what is usual, from the start

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The expected reward, and the discount times the chance of going on."""
        gain, failing = self.logits(features)
        risk = failing.sigmoid()
        return expected(gain) - self.config.penalty * risk, self.config.discount * (1 - risk)

    def losses(self, features: Tensor, steps: Steps) -> dict[str, Tensor]:
        """`features` are of all but the first step."""
        (gain, failing), counts = self.logits(features), steps.counts[:, 1:]
        missed = F.binary_cross_entropy_with_logits(failing, steps.failed[:, 1:], counts, reduction="sum")
        return {
            "reward": REWARD_WEIGHT * cross_entropy(gain, two_hot(steps.gain[:, 1:])).mean(),
            "continuation": CONTINUATION_WEIGHT * missed / divisor(counts.sum()),
        }


class LatentModel(nn.Module, ABC):
    """A world model over views, with its controller. A latent is (B, size)."""

    manoeuvres: Tensor
    outcome: Outcome

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("manoeuvres", torch.tensor(MANOEUVRES), persistent=False)

    @abstractmethod
    def absorb(self, latent: Tensor | None, action: Tensor, view: Tensor) -> Tensor:
        """The latent after `action` has led to `view`."""

    @abstractmethod
    def advance(self, latent: Tensor, action: Tensor) -> Tensor:
        """The latent to expect after `action`."""

    @abstractmethod
    def view(self, latent: Tensor) -> Tensor: ...

    @abstractmethod
    def risk(self, latent: Tensor) -> Tensor:
        """The logit of an infraction on the step that `advance` has taken."""

    @abstractmethod
    def decide(self, latent: Tensor) -> Tensor:
        """(B, 2) manoeuvres."""

    def absorb_all(self, steps: Steps, count: int) -> Tensor:
        latent = self.absorb(None, steps.action[:, 0], steps.view[:, 0])
        for step in range(1, count):
            latent = self.absorb(latent, steps.action[:, step], steps.view[:, step])
        return latent
