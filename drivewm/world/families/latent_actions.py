"""Genie's latent actions (arXiv 2402.15391): a few codes for what leads to the next frame, learned from video.

Genie's decoder is a network. Ours is the token model's own warp of the last frame, so each code is a learned
motion, and video that is labelled with codes trains the token model just as video with telemetry does.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.action import MAX_SPEED, action_of, integrate
from drivewm.core.batch import total
from drivewm.core.checkpoint import Run
from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.rig import Rig
from drivewm.data.clips import frames_at_rate
from drivewm.world.autoencoder import ResidualBlock
from drivewm.world.families.config import LatentActionsConfig
from drivewm.world.families.pictures import pictures_of
from drivewm.world.tokenizers import channels_last
from drivewm.world.warp import warp

SCALE = (5.0, 0.4)  # metres and radians, for one unit of a code
TEMPERATURE = 0.03  # of the errors, as a share of the least
BATCH = 64


def blurred_error(guess: Tensor, pictures: Tensor) -> Tensor:
    """For each of (B, 3, H, W). Blur shows a code the way to a motion that is still far off."""
    half = F.avg_pool2d(guess - pictures, 2)
    return half.abs().mean((1, 2, 3)) + F.avg_pool2d(half, 2).abs().mean((1, 2, 3))


class LatentActions(nn.Module):
    def __init__(self, config: LatentActionsConfig, rig: Rig) -> None:
        super().__init__()
        self.config, self.rig, layers = config, rig, []
        for inputs, outputs in ((6, 24), (24, 48), (48, 48)):
            layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.GroupNorm(4, outputs), nn.ReLU()]
        head = nn.Linear(48 * (config.height // 8) * (config.width // 8), config.codes)
        self.encoder = nn.Sequential(*layers, ResidualBlock(48), nn.Flatten(), head)
        self.codes = nn.Parameter(torch.rand(config.codes, 2) - torch.tensor([0, 0.5]))

    def logits(self, pairs: Tensor) -> Tensor:
        """(B, 2, 3, H, W) to (B, codes)."""
        before, after = pairs.unbind(1)
        return self.encoder(channels_last(torch.cat([before, 4 * (after - before)], dim=1))).float()

    def motions(self) -> Tensor:
        """(codes, 3, 3) `before_from_after`, along an arc."""
        chord, turn = (self.codes.float() * self.codes.new_tensor(SCALE)).unbind(1)
        cos, sin, zero = turn.cos(), turn.sin(), torch.zeros_like(turn)
        rows = cos, -sin, chord * (turn / 2).cos(), sin, cos, chord * (turn / 2).sin(), zero, zero, zero + 1
        return torch.stack(rows, dim=1).view(-1, 3, 3)

    def actions(self) -> Array:
        """(codes, 2) speed and curvature. The scale is that of the warp's street."""
        return action_of(self.motions().detach().cpu().double().numpy(), self.config.step_s).clip(
            (0, -1), (MAX_SPEED, 1)
        )

    def errors(self, pairs: Tensor) -> Tensor:
        """(B, codes): how badly each code makes the second frame of the first."""
        before, after = pairs.unbind(1)
        count, motions = len(self.codes), self.motions().repeat(len(pairs), 1, 1)
        moved = warp(before.repeat_interleave(count, 0), motions, self.rig.cameras[0])[0]
        return blurred_error(moved, after.repeat_interleave(count, 0)).view(-1, count)

    def forward(self, pairs: Tensor) -> dict[str, Tensor]:
        """Each code moves to suit the pairs that it explains best, and the encoder learns to name that code."""
        errors = self.errors(pairs)
        with torch.no_grad():
            least = errors.amin(1, keepdim=True) + 1e-3
            shares = (-errors / least / TEMPERATURE).softmax(1)
            usage = total(shares.sum(0))
        terms = {
            "error": (shares * errors / least).sum(1).mean(),
            "naming": F.cross_entropy(self.logits(pairs), shares),
        }
        perplexity = torch.special.entr(usage / usage.sum()).sum().exp()
        return {"loss": terms["error"] + terms["naming"], **terms, "perplexity": perplexity}


def load_latent_actions(run: Run) -> LatentActions:
    stored = run.config("latent-actions")
    model = LatentActions(LatentActionsConfig.model_validate(stored["model"]), Rig.model_validate(stored["rig"]))
    run.load("latent-actions", model)
    return model


@torch.no_grad()
def infer_poses(model: LatentActions, log: Log, start: int = 0, seconds: float = np.inf) -> None:
    """Give a log that has no poses those that its codes lead to, for `seconds` from frame `start` on."""
    times = log.times[start : np.searchsorted(log.times, log.times[start] + seconds, side="right")]
    frames, codes = frames_at_rate(times, model.config.step_s), [np.zeros(0, int)]
    for first in range(0, len(frames) - 1, BATCH):
        pictures = pictures_of(log, (start + frames[first : first + BATCH + 1]).tolist(), model.rig)
        pairs = torch.stack([pictures[:-1], pictures[1:]], dim=1).to(model.codes.device)
        codes.append(model.logits(pairs).argmax(1).cpu().numpy())
    if len(chosen := np.concatenate(codes)):
        held = (frames.searchsorted(np.arange(len(times) - 1), side="right") - 1).clip(0, len(chosen) - 1)
        planar = integrate(model.actions()[chosen[held]], np.diff(times))
        poses = log.world_from_ego[start + 1 : start + len(times)]
        poses[:, :2, :2], poses[:, :2, 3] = planar[:, :2, :2], planar[:, :2, 2]
    log.has_poses = True
