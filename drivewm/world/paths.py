"""The head that forecasts where each tracked object goes, given where the ego will."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.batch import divisor
from drivewm.core.forecast import KINDS
from drivewm.core.grid import BevGrid
from drivewm.world.config import WorldConfig
from drivewm.world.tracks import TRACK

MODES = 3
NARROWEST = 0.15  # metres of spread
# Where an object looks at the road, in its own frame: metres ahead, and to its left.
ROAD_AHEAD, ROAD_ASIDE = (-4.0, 0.0, 3.0, 6.0, 9.0, 13.0, 18.0), (-7.0, -3.5, 0.0, 3.5, 7.0)
NEIGHBOUR_WIDTH = 48


class Plan(NamedTuple):
    """The ego's own motion."""

    speed: Tensor  # (B,) in the last step
    places: Tensor  # (B, horizon, 2) after each of the next steps
    known: Tensor  # (B,) bool: whether `places` is told


class Paths(NamedTuple):
    """For (B, tracks), in the present ego frame."""

    poses: Tensor  # (B, tracks, MODES, horizon, 3) x, y and yaw
    spreads: Tensor  # (B, tracks, MODES, horizon, 2) Laplace scales, along the object and across it
    modes: Tensor  # (B, tracks, MODES) logits
    real: Tensor  # (B, tracks) logit: it is an object, and no error of perception


class PathLabels(NamedTuple):
    poses: Tensor  # (B, tracks, horizon, 3)
    known: Tensor  # (B, tracks, horizon) bool
    real: Tensor  # (B, tracks) 1 or 0, and -1 where labels cannot tell


def field(tracks: Tensor, name: str) -> Tensor:
    """(..., width) of one field of tracks that are held as values."""
    start, width = _FIELDS[name]
    return tracks[..., start : start + width]


_FIELDS = {name: (entry[1] // 4, entry[0].itemsize // 4) for name, entry in (TRACK.fields or {}).items()}


def _turned(vectors: Tensor, yaw: Tensor) -> Tensor:
    (x, y), cos, sin = vectors.unbind(-1), yaw.cos(), yaw.sin()
    return torch.stack([x * cos - y * sin, x * sin + y * cos], dim=-1)


def _squashed(metres: Tensor) -> Tensor:
    """Fine near zero, where it matters whether two are in one lane, and bounded far off."""
    return metres / (8 * metres.abs() + 4).sqrt()


def direction(yaw: Tensor) -> Tensor:
    return torch.stack([yaw.cos(), yaw.sin()], dim=-1)


class PathHead(nn.Module):
    """Each object reasons in its own frame, so that what is learned at one place and heading holds at all."""

    lookouts: Tensor
    times: Tensor

    def __init__(self, config: WorldConfig, grid: BevGrid, text_width: int) -> None:
        super().__init__()
        self.grid, self.horizon, width = grid, config.horizon, 2 * config.width
        lookouts = torch.cartesian_prod(torch.tensor(ROAD_AHEAD), torch.tensor(ROAD_ASIDE))
        self.register_buffer("lookouts", lookouts, persistent=False)
        self.register_buffer("times", config.step_s * torch.arange(1, config.horizon + 1.0), persistent=False)
        self.neighbours = nn.Sequential(
            nn.Linear(9, NEIGHBOUR_WIDTH), nn.ReLU(), nn.Linear(NEIGHBOUR_WIDTH, NEIGHBOUR_WIDTH), nn.ReLU()
        )
        self.state = nn.Linear(20 + len(KINDS) + 2 * config.horizon + 2 * len(lookouts) + NEIGHBOUR_WIDTH, width)
        self.context, self.text = nn.Linear(2 * config.width, width), nn.Linear(text_width, width, bias=False)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(2)
        )
        self.sizes = [MODES * config.horizon * 6, MODES, 1]
        self.out = nn.Linear(width, sum(self.sizes))
        with torch.no_grad():
            for layer in (self.context, self.text, self.out):
                layer.weight.mul_(0.1)

    def _look(self, maps: Tensor, points: Tensor) -> Tensor:
        """(B, C, rows, columns) maps at (B, tracks, N, 2) points, as (B, tracks, N * C)."""
        grid = self.grid
        half = points.new_tensor([grid.columns * grid.cell_x, grid.rows * grid.cell_y]) / 2
        places = (points - points.new_tensor([grid.x_min, grid.y_min])) / half - 1
        return F.grid_sample(maps.float(), places, align_corners=False).movedim(1, -1).flatten(2)

    def _neighbourhood(self, tracks: Tensor) -> Tensor:
        centre, yaw, velocity = field(tracks, "centre")[..., :2], field(tracks, "yaw"), field(tracks, "velocity")
        offsets = _turned(centre[:, None] - centre[:, :, None], -yaw)
        others = torch.cat([field(tracks, "size")[..., :1] / 4, field(tracks, "age").clamp(max=1)], dim=-1)
        pairs = [
            _squashed(offsets),
            _turned(velocity[:, None], -yaw) / 4,
            direction(yaw.mT - yaw),
            others[:, None].expand_as(offsets),
            velocity.norm(dim=-1)[..., None, None].expand_as(offsets)[..., :1] / 4,
        ]
        counted = (field(tracks, "score").mT > 0) & (offsets.square().sum(-1) > 0)
        return (self.neighbours(torch.cat(pairs, dim=-1)) * counted[..., None]).amax(2)

    def surroundings(self, tracks: Tensor, hidden: Tensor, road: Tensor) -> tuple[Tensor, Tensor]:
        """What each track sees of (B, 2, ...) road maps, and of the BEV slots' (B, width, ...) states."""
        centre, yaw = field(tracks, "centre")[..., None, :2], field(tracks, "yaw")
        here_and_ahead = torch.cat([centre, centre + 8 * direction(yaw)], dim=2)
        return self._look(road, centre + _turned(self.lookouts, yaw)), self._look(hidden, here_and_ahead)

    def forward(self, tracks: Tensor, road: Tensor, context: Tensor, text: Tensor, plan: Plan) -> Paths:
        """From the tracks, their surroundings and (B, slots, text width) text."""
        return self.decode(self.reason(self.embed(tracks, road, context, text, plan)), tracks)

    def embed(self, tracks: Tensor, road: Tensor, context: Tensor, text: Tensor, plan: Plan) -> Tensor:
        centre, yaw, age = field(tracks, "centre")[..., None, :2], field(tracks, "yaw"), field(tracks, "age")
        velocity, earlier = (
            _turned(field(tracks, name), -yaw[..., 0]) for name in ("velocity", "earlier_velocity")
        )
        told = plan.known[:, None, None].float()
        state = [
            *(velocity / 4, velocity.tanh(), (velocity - earlier) / 2 * (age > 1), 4 * field(tracks, "turn")),
            *(age.clamp(max=1), (age - 1).clamp(0, 1), field(tracks, "missed"), field(tracks, "score")),
            field(tracks, "size") / 3,
            field(tracks, "kind") == torch.arange(len(KINDS), device=tracks.device),
            _squashed(_turned(-centre, -yaw)).flatten(2),
            direction(yaw[..., 0]),
            *(plan.speed[:, None, None].expand_as(age) / 4, told.expand_as(age)),
            _squashed(_turned(plan.places[:, None] - centre, -yaw)).flatten(2) * told,
            road,
            self._neighbourhood(tracks),
        ]
        x = self.state(torch.cat([part.float() for part in state], dim=-1)) + self.context(context)
        return x.float() + self.text(text.mean(1))[:, None]

    def reason(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = x + layer(x)
        return x

    def decode(self, x: Tensor, tracks: Tensor) -> Paths:
        centre, yaw = field(tracks, "centre")[..., None, :2], field(tracks, "yaw")
        velocity = _turned(field(tracks, "velocity"), -yaw[..., 0])
        steps, modes, real = self.out(x).float().split(self.sizes, dim=-1)

        # It corrects constant velocity. The gate lets it disbelieve the jitter of something that stands still.
        shift, gate, turn, spreads = steps.unflatten(-1, (MODES, self.horizon, 6)).split([2, 1, 1, 2], dim=-1)
        times, yaw = self.times[:, None], yaw[..., None]
        local = (2 * gate).sigmoid() * 1.2 * velocity[:, :, None, None] * times + shift * times
        poses = torch.cat([centre[:, :, None] + _turned(local, yaw), yaw[..., None] + 0.2 * turn * times], dim=-1)
        return Paths(poses, NARROWEST + F.softplus(spreads) * times, modes, real[..., 0])


def path_loss(paths: Paths, labels: PathLabels, beta: float = 0.0) -> Tensor:
    """Only the mode that came closest learns the path, so that the modes come to mean different futures.

    A plain likelihood neglects whatever it finds uncertain. `beta` weights that back in.
    """
    known, error = labels.known[:, :, None, :, None], labels.poses[:, :, None] - paths.poses
    miss = _turned(error[..., :2], -paths.poses[..., 2].detach()).abs()
    closest = (miss * known).sum((-1, -2)).argmin(-1, keepdim=True)
    askew = 2 * error[..., 2:].sin().abs()  # the same from either end
    likelihood = miss / paths.spreads + (paths.spreads / NARROWEST).log()
    steps = (likelihood * paths.spreads.detach() ** beta + askew / 2) * known
    path = steps.sum((-1, -2)).gather(-1, closest).sum() / divisor(labels.known.sum())

    followed, judged = labels.known.any(-1), labels.real >= 0
    mode = (-paths.modes.log_softmax(-1).gather(-1, closest)[..., 0] * followed).sum() / divisor(followed.sum())
    real = F.binary_cross_entropy_with_logits(
        paths.real, labels.real.clamp(min=0), judged.float(), reduction="sum"
    )
    return path + 0.5 * mode + real / divisor(judged.sum())
