"""AD-L-JEPA written plainly, as its release is: dense maps, tiled tokens and loops over samples.

It runs on our backbone, and takes the weights of one of our models, so the two give the same loss.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.lidar.jepa import AdLJepa, occupied_cells
from drivewm.lidar.voxels import Voxels


class PlainJepa(nn.Module):
    def __init__(self, model: AdLJepa) -> None:
        super().__init__()
        model = copy.deepcopy(model)
        self.config, self.encoder, self.target_encoder = model.config, model.encoder, model.target_encoder
        self.mask_token, self.empty_token = model.mask_token, model.empty_token
        self.predictor = nn.Sequential()
        for convolution in (model.predictor.conv1, model.predictor.conv2, model.predictor.conv3):
            self.predictor.extend([convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU()])

    def _hinge(self, embeddings: Tensor, cells: Tensor) -> Tensor:
        spreads = [(sample[:, mask].var(dim=1) + 1e-4).sqrt() for sample, mask in zip(embeddings, cells)]
        return torch.stack([F.relu(len(spread) ** -0.5 - spread).mean() for spread in spreads]).mean()

    def forward(self, voxels: Voxels, hidden: Tensor) -> dict[str, Tensor]:
        occupied = occupied_cells(voxels, self.config)
        sample, _, y, x = voxels.coordinates.unbind(1)
        masked = hidden[sample, y // 8, x // 8]
        context = self.encoder(Voxels(voxels.features[~masked], voxels.coordinates[~masked], voxels.samples))
        with torch.no_grad():
            target = self.target_encoder(
                Voxels(voxels.features[masked], voxels.coordinates[masked], voxels.samples)
            )

        mask_map, empty_map = (
            token[:, None, None].repeat(len(hidden), 1, *hidden.shape[1:])
            for token in (self.mask_token, self.empty_token)
        )
        context = torch.where(hidden[:, None], mask_map, torch.where(occupied[:, None], context, empty_map))
        context = F.normalize(context, dim=1)
        target = F.normalize(torch.where(occupied[:, None], target, empty_map.detach()), dim=1)
        prediction = F.normalize(self.predictor(context), dim=1)

        distance, weight = 1 - F.cosine_similarity(prediction, target), self.config.occupied_weight
        loss = weight * distance[hidden & occupied].mean() + (1 - weight) * distance[hidden & ~occupied].mean()
        hinge = self._hinge(context, occupied & ~hidden) + self._hinge(prediction, occupied & hidden)
        return {"loss": loss + self.config.variance_weight * hinge}

    @torch.no_grad()
    def update_target(self, progress: float) -> None:
        momentum = self.config.ema_momentum + progress * (1 - self.config.ema_momentum)
        for target, online in zip(self.target_encoder.parameters(), self.encoder.parameters()):
            target.mul_(momentum).add_((1 - momentum) * online)
