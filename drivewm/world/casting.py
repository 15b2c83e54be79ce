"""From a text to the objects ahead that it calls for.

Frames are drawn to their layout, and a small transformer seldom adds an object of its own. So this does.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.forecast import KINDS
from drivewm.core.geometry import Array
from drivewm.world.paths import field
from drivewm.world.tracks import apart_from, as_values, invented_tracks, padded

NEAREST, FARTHEST = 6.0, 36.0
HALF_WIDTHS = (3.0, 7.0, 4.5, 3.0)  # of the corridor in which each kind counts as ahead
SCALES = (10.0, 2.0, 3.0, 3.0, 1.0, 1.0)  # of x, y, the velocity and the heading's direction
MODES = 4
NARROWEST = 0.05
CALLED_FOR = 0.7  # by how much a text must raise the log odds of a kind
SPREAD = 0.4  # of the learned one, in sampling


def _ahead(tracks: Tensor) -> Tensor:
    """(B, KINDS, tracks) bool."""
    (x, y, _), kinds = field(tracks, "centre")[:, None].unbind(-1), torch.arange(len(KINDS), device=tracks.device)
    inside = (x > NEAREST) & (x < FARTHEST) & (y.abs() < tracks.new_tensor(HALF_WIDTHS)[:, None])
    return inside & (field(tracks, "kind").mT == kinds[:, None]) & (field(tracks, "score").mT > 0)


class Casting(nn.Module):
    """For each kind: whether one is ahead, and a mixture over the nearest one's place and motion."""

    def __init__(self, text_width: int) -> None:
        super().__init__()
        outputs = len(KINDS) * (1 + MODES * (1 + 2 * len(SCALES)))
        # Embeddings of captions share most of their length, and differ in the rest.
        self.layers = nn.Sequential(
            nn.BatchNorm1d(text_width, affine=False), nn.Linear(text_width, outputs, bias=False)
        )
        self.usual = nn.Parameter(torch.zeros(outputs))

    def _predict(self, text: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """From (B, slots, width) text: logits of presence and of the modes, then each mode's means and spreads."""
        # The scales let one learning rate suit both the few biases and the many weights.
        outputs = (0.2 * self.layers(text[:, 0]).float() + 20 * self.usual).unflatten(1, (len(KINDS), -1))
        modes, means, spreads = outputs[..., 1:].unflatten(2, (MODES, -1)).split([1, len(SCALES), len(SCALES)], -1)
        return outputs[..., 0], modes[..., 0], means, NARROWEST + F.softplus(spreads)

    def forward(self, text: Tensor, tracks: Tensor) -> dict[str, Tensor]:
        """Objects that were only just found have no velocity to learn from."""
        (present, modes, means, spreads), ahead = self._predict(text), _ahead(tracks)
        followed = ahead & (field(tracks, "age").mT > 0)
        nearest = field(tracks, "centre")[:, None, :, 0].masked_fill(~followed, torch.inf).argmin(2, keepdim=True)
        chosen = tracks.take_along_dim(nearest, dim=1)
        yaw, place = field(chosen, "yaw"), field(chosen, "centre")[..., :2] - chosen.new_tensor([FARTHEST / 2, 0])
        values = torch.cat([place, field(chosen, "velocity"), yaw.cos(), yaw.sin()], -1) / chosen.new_tensor(
            SCALES
        )
        fit = -((values[:, :, None] - means).abs() / spreads + spreads.log()).sum(-1)
        where = -((modes.log_softmax(-1) + fit).logsumexp(-1) * followed.any(2)).mean()
        presence = F.binary_cross_entropy_with_logits(present, ahead.any(2).float())
        return {"loss": 4 * presence + where, "presence": presence, "where": where}

    def cast(self, text: Tensor, tracks: Array, rng: np.random.Generator) -> Array:
        """(B, places) tracks, with one more of each kind that the text calls for and that is not yet ahead."""
        present, modes, means, spreads = (part.cpu().numpy() for part in self._predict(text))
        raised = present - self._predict(torch.zeros_like(text[:1]))[0].cpu().numpy()
        wanted = raised > np.maximum(CALLED_FOR, raised.max(1, keepdims=True) / 2)
        wanted &= ~_ahead(torch.from_numpy(as_values(tracks))).any(2).numpy()
        tracks = tracks.copy()
        for future, kind in np.argwhere(wanted).tolist():
            mode = (modes[future, kind] + rng.gumbel(size=MODES)).argmax()
            noise = SPREAD * spreads[future, kind, mode] * rng.standard_normal(len(SCALES))
            x, y, vx, vy, cos, sin = (means[future, kind, mode] + noise) * SCALES
            added = invented_tracks(kind, (x + FARTHEST / 2, y), np.arctan2(sin, cos), (vx, vy))
            tracks[future] = padded(
                np.concatenate([apart_from(added, tracks[future]), tracks[future]]), tracks.shape[1]
            )
        return tracks
