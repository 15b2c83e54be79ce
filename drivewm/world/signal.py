"""The head that reads the ego's traffic light or stop sign."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.road import SIGNAL_RANGE, SIGNALS

UNKNOWN = -1  # the signal of a frame without road labels


class SignalHead(nn.Module):
    """A light is a few pixels somewhere in the picture, so the head learns where to look."""

    def __init__(self, slots: int, width: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.1 * torch.randn(slots, width))
        self.look = nn.Sequential(nn.Linear(width, 32), nn.ReLU(), nn.Linear(32, 32))
        self.read = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, len(SIGNALS) + 1))

    def forward(self, features: Tensor) -> Tensor:
        """(..., slots, width) to (..., signals + 1): logits, then the metres to the stop line."""
        seen = self.look(F.layer_norm(features, features.shape[-1:]) + self.positions)
        logits, share = self.read(seen.float().logsumexp(-2) - 5).float().split(len(SIGNALS), dim=-1)
        return torch.cat([logits, SIGNAL_RANGE * share.sigmoid()], dim=-1)


def signal_loss(outputs: Tensor, labels: Tensor) -> Tensor:
    """`labels` is (..., 2): the signal, and the metres to its line."""
    outputs, (signal, distance) = outputs.flatten(0, -2), labels.flatten(0, -2).unbind(1)
    kind = F.cross_entropy(outputs[:, :-1], signal.long(), ignore_index=UNKNOWN, reduction="none")
    return (kind + 0.1 * (outputs[:, -1] - distance).abs() * (signal > 0)).mean()
