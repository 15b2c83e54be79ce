"""The path head as the `paths` stage leaves it, with a direct way for objects to answer the ego."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.grid import BevGrid
from drivewm.world.config import WorldConfig
from drivewm.world.paths import MODES, PathHead, Paths, Plan, direction, field


class ReactivePathHead(PathHead):
    """Whoever follows the ego, or keeps ahead of it, gains or loses a share of the ground that the ego does.

    From places alone the head learns that only slowly. The new layers start at zero.
    """

    def __init__(self, config: WorldConfig, grid: BevGrid, text_width: int) -> None:
        super().__init__(config, grid, text_width)
        width = self.out.in_features
        self.from_gains, self.to_shares = (
            nn.Linear(2 * config.horizon, width),
            nn.Linear(width, MODES * config.horizon),
        )
        for weights in (*self.from_gains.parameters(), *self.to_shares.parameters()):
            nn.init.zeros_(weights)

    def forward(self, tracks: Tensor, road: Tensor, context: Tensor, text: Tensor, plan: Plan) -> Paths:
        travelled = F.pad(plan.places, (0, 0, 1, 0)).diff(dim=1).norm(dim=-1).cumsum(1) * plan.known[:, None]
        gains = travelled - plan.speed[:, None] * self.times * plan.known[:, None]  # on holding its speed
        told = self.from_gains(torch.cat([travelled / 4, gains / 2], dim=1) / self.times.repeat(2))
        thoughts = self.reason(self.embed(tracks, road, context, text, plan) + told[:, None])
        paths, shares = self.decode(thoughts, tracks), self.to_shares(thoughts).float().unflatten(-1, (MODES, -1))
        answer = (shares * gains[:, None, None])[..., None] * direction(field(tracks, "yaw"))[:, :, None]
        return paths._replace(poses=paths.poses + F.pad(answer, (0, 1)))
