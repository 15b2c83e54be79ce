"""Between the fine top-down maps and the BEV's slots, in both directions."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.world.config import WorldConfig
from drivewm.world.hints import map_channels
from drivewm.world.tokenizers import EMPTY_LOGIT, BevTokenizer


class BevStem(nn.Module):
    def __init__(self, config: WorldConfig, tokenizer: BevTokenizer) -> None:
        super().__init__()
        self.patch = tokenizer.grid.rows // tokenizer.autoencoder.token_shape[0]  # cells along a token's side
        fine, rest, inner = tokenizer.upscale, self.patch // tokenizer.upscale, 3 * config.width // 8
        self.layers = nn.Sequential(
            nn.Conv2d(map_channels(config.history), inner, fine, stride=fine),
            nn.ReLU(),
            nn.Conv2d(inner, config.width, rest + 2, stride=rest, padding=1),
            nn.ReLU(),
            nn.Conv2d(config.width, config.width, 1),
        )
        self.to_cells = nn.Conv2d(config.width, 3 * self.patch**2, 1)

    def forward(self, maps: Tensor) -> Tensor:
        """(B, tokens, width) from the hints' maps."""
        return self.layers(3 * maps).flatten(2).mT

    def occupancy_logits(self, states: Tensor, maps: Tensor) -> Tensor:
        """(B, rows, columns). Most of a scene stands still, so this learns what to keep of the moved past."""
        change, *keep = F.pixel_shuffle(self.to_cells(states).float(), self.patch).unbind(1)
        last = maps[:, :1].contiguous()
        past = torch.cat([last, F.avg_pool2d(last, 3, stride=1, padding=1)], dim=1).sqrt()
        return EMPTY_LOGIT + change - EMPTY_LOGIT * ((1 + torch.stack(keep, dim=1)) * past).sum(1)
