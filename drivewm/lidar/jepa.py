"""AD-L-JEPA (arXiv 2501.04969): predict the embeddings of hidden BEV cells from the visible ones.

Embeddings are kept as rows, one for each cell that needs one. Tokens are never tiled into maps.
"""

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.joint_embedding import batch_mean, cosine_loss, health, trail, variance_hinge
from drivewm.lidar.backbone import VoxelBackBone8x
from drivewm.lidar.config import BEV_STRIDE, JepaConfig
from drivewm.lidar.predictor import TOKENS, Predictor
from drivewm.lidar.voxels import Voxels


def _cells(voxels: Voxels) -> tuple[Tensor, Tensor, Tensor]:
    sample, _, y, x = voxels.coordinates.unbind(1)
    return sample, y // BEV_STRIDE, x // BEV_STRIDE


def _places(cells: Tensor) -> Tensor:
    return cells.flatten().nonzero()[:, 0]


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


def make_backbone(config: JepaConfig) -> VoxelBackBone8x:
    return VoxelBackBone8x(config.voxels.shape, config.channels, config.voxels.features, config.residual)


def _embed(encoder: VoxelBackBone8x, voxels: Voxels, cells: Tensor) -> Tensor:
    """Unit vectors for the occupied `cells`, from their voxels alone."""
    kept = cells[_cells(voxels)]
    features, reached = encoder.columns(Voxels(voxels.features[kept], voxels.coordinates[kept], voxels.samples))
    rows = torch.full(
        (cells.numel(),), len(reached), device=cells.device
    )  # on some grids the top layer reaches nothing
    rows[reached] = torch.arange(len(reached), device=cells.device)
    return F.normalize(F.pad(features, (0, 0, 0, 1)).index_select(0, rows[cells.flatten()]).float(), dim=1)


class Prediction(NamedTuple):
    context: Tensor  # unit vectors of the visible occupied cells
    occupied: Tensor  # unit vectors predicted for the hidden occupied cells
    empty_similarity: Tensor  # of the predictions for hidden empty cells, to the empty token


class AdLJepa(nn.Module):
    def __init__(self, config: JepaConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = make_backbone(config)
        self.target_encoder = copy.deepcopy(self.encoder).requires_grad_(False)
        width = self.encoder.bev_channels
        self.mask_token = nn.Parameter(torch.randn(width))
        # Predictions leave a ReLU, so only a token with no negative entries can be matched.
        self.empty_token = nn.Parameter(torch.randn(width).relu())
        self.predictor = Predictor(width)

    def features(self, voxels: Voxels) -> Tensor:
        """(samples, channels, rows, columns) unit vectors for whole scans."""
        occupied = occupied_cells(voxels, self.config)
        return F.normalize(
            torch.where(occupied[:, None], self.encoder(voxels).float(), self.empty_token[:, None, None]), dim=1
        )

    def _predict(self, voxels: Voxels, occupied: Tensor, hidden: Tensor) -> Prediction:
        visible = occupied & ~hidden
        context = _embed(self.encoder, voxels, visible)
        tokens = F.normalize(torch.stack([self.mask_token, self.empty_token]), dim=1)
        rows = torch.where(visible, visible.flatten().cumsum(0).view_as(visible) + TOKENS - 1, (~hidden).long())
        wanted = _places(hidden & occupied), _places(hidden & ~occupied)
        predicted = self.predictor(torch.cat([tokens, context]), rows, torch.cat(wanted)).float()
        on_occupied, on_empty = predicted.split([len(places) for places in wanted])
        # The empty token learns as context. As a target it could chase the prediction.
        with torch.autocast(hidden.device.type, enabled=False):
            similarity = on_empty @ tokens[1].detach() / on_empty.norm(dim=1).clamp(min=1e-12)
        return Prediction(context, F.normalize(on_occupied, dim=1), similarity)

    def occupancy_scores(self, voxels: Voxels, hidden: Tensor) -> Tensor:
        """(samples, rows, columns): how unlike empty space each hidden cell's prediction is, from 0 to 1."""
        occupied = occupied_cells(voxels, self.config)
        prediction, scores = self._predict(voxels, occupied, hidden), torch.zeros_like(hidden, dtype=torch.float32)
        scores[hidden & occupied] = 1 - prediction.occupied @ F.normalize(self.empty_token, dim=0)
        scores[hidden & ~occupied] = 1 - prediction.empty_similarity
        return scores

    def forward(self, voxels: Voxels, hidden: Tensor) -> dict[str, Tensor]:
        config, occupied = self.config, occupied_cells(voxels, self.config)
        with torch.no_grad():
            target = _embed(self.target_encoder, voxels, hidden & occupied)
        prediction = self._predict(voxels, occupied, hidden)
        on_occupied, on_empty = (
            cosine_loss(prediction.occupied, target),
            batch_mean(1 - prediction.empty_similarity),
        )
        hinge = variance_hinge(prediction.context, occupied & ~hidden) + variance_hinge(
            prediction.occupied, occupied & hidden
        )
        loss = (
            config.occupied_weight * on_occupied
            + (1 - config.occupied_weight) * on_empty
            + config.variance_weight * hinge
        )
        return {
            "loss": loss,
            "occupied": on_occupied,
            "empty": on_empty,
            "variance_hinge": hinge,
            **health(prediction.context),
        }

    def update_target(self, progress: float) -> None:
        trail(self.target_encoder, self.encoder, self.config.ema_momentum, progress)
