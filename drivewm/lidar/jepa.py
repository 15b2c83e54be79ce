"""AD-L-JEPA (arXiv 2501.04969): predict the embeddings of hidden BEV cells from the visible ones."""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.lidar.backbone import VoxelBackBone8x
from drivewm.lidar.config import BEV_STRIDE, JepaConfig
from drivewm.lidar.voxels import Voxels


def _cells(voxels: Voxels) -> tuple[Tensor, Tensor, Tensor]:
    sample, _, y, x = voxels.coordinates.unbind(1)
    return sample, y // BEV_STRIDE, x // BEV_STRIDE


def occupied_cells(voxels: Voxels, config: JepaConfig) -> Tensor:
    """(samples, rows, columns) bool: the BEV cells that hold a voxel."""
    grid = config.voxels.bev_grid()
    occupied = voxels.features.new_zeros(voxels.samples, grid.rows, grid.columns, dtype=torch.bool)
    occupied[_cells(voxels)] = True
    return occupied


def draw_mask(scan: Voxels, config: JepaConfig, rng: np.random.Generator) -> Tensor:
    """(rows, columns) bool: hide an exact share of one scan's occupied cells, and empty cells by chance."""
    occupied = occupied_cells(scan, config)[0].numpy()
    hidden = rng.random(occupied.shape) < config.mask_ratio
    count = int(occupied.sum())
    hidden[occupied] = rng.permutation(count) >= int((1 - config.mask_ratio) * count)
    return torch.from_numpy(hidden)


def _select(voxels: Voxels, cells: Tensor) -> Voxels:
    kept = cells[_cells(voxels)]
    return Voxels(voxels.features[kept], voxels.coordinates[kept], voxels.samples)


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def variance_hinge(embeddings: Tensor, cells: Tensor) -> Tensor:
    """How far each sample's channels, across `cells`, fall short of the spread that unit vectors allow."""
    weights = cells.flatten(1)[:, None].float()
    values, count = embeddings.flatten(2), weights.sum(-1)
    mean = (values * weights).sum(-1) / count.clamp(min=1)
    variance = ((values - mean[..., None]).square() * weights).sum(-1) / (count - 1).clamp(min=1)
    shortfall = F.relu(embeddings.shape[1] ** -0.5 - (variance + 1e-4).sqrt()).mean(-1)
    return _masked_mean(shortfall, count[:, 0] > 1)


class AdLJepa(nn.Module):
    def __init__(self, config: JepaConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = VoxelBackBone8x(config.voxels.shape, config.channels)
        self.target_encoder = copy.deepcopy(self.encoder).requires_grad_(False)
        width = self.encoder.bev_channels
        self.mask_token = nn.Parameter(torch.randn(width, 1, 1))
        # Predictions leave a ReLU, so only a token with no negative entries can be matched.
        self.empty_token = nn.Parameter(torch.randn(width, 1, 1).relu())
        self.predictor = nn.Sequential()
        for _ in range(3):
            self.predictor.extend([nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()])

    def _embed(self, encoder: nn.Module, voxels: Voxels, occupied: Tensor, empty_token: Tensor) -> Tensor:
        return F.normalize(torch.where(occupied[:, None], encoder(voxels).float(), empty_token), dim=1)

    def features(self, voxels: Voxels) -> Tensor:
        """(samples, channels, rows, columns) unit vectors for whole scans."""
        return self._embed(self.encoder, voxels, occupied_cells(voxels, self.config), self.empty_token)

    def predict(self, voxels: Voxels, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The context map and the prediction, from the visible cells alone."""
        context = torch.where(
            hidden[:, None], F.normalize(self.mask_token, dim=0), self.features(_select(voxels, ~hidden))
        )
        return context, F.normalize(self.predictor(context).float(), dim=1)

    def occupancy_score(self, prediction: Tensor) -> Tensor:
        """Higher where a prediction is less like empty space."""
        return 1 - (prediction * F.normalize(self.empty_token, dim=0)).sum(1)

    def forward(self, voxels: Voxels, hidden: Tensor) -> dict[str, Tensor]:
        occupied = occupied_cells(voxels, self.config)
        context, prediction = self.predict(voxels, hidden)
        with torch.no_grad():  # the empty token learns as context; as a target it could chase the prediction
            target = self._embed(self.target_encoder, _select(voxels, hidden), occupied, self.empty_token)
        distance = 1 - (prediction * target).sum(1)
        on_occupied = _masked_mean(distance, hidden & occupied)
        on_empty = _masked_mean(distance, hidden & ~occupied)
        variance = variance_hinge(context, occupied & ~hidden) + variance_hinge(prediction, occupied & hidden)
        weight = self.config.occupied_weight
        loss = weight * on_occupied + (1 - weight) * on_empty + self.config.variance_weight * variance
        return {"loss": loss, "occupied": on_occupied, "empty": on_empty, "variance": variance}

    @torch.no_grad()
    def update_target(self, progress: float) -> None:
        """Momentum rises linearly to one as `progress` goes from 0 to 1."""
        rate = (1 - self.config.ema_momentum) * (1 - progress)
        for target, online in zip(self.target_encoder.parameters(), self.encoder.parameters()):
            target.lerp_(online, rate)
