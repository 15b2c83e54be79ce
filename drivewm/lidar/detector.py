"""A centre-based 3D detector on the voxel backbone."""

import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.lidar.centres import BOX_VALUES, LOWEST_SCORE, Targets, centre_losses, decode_boxes
from drivewm.lidar.config import BEV_STRIDE, DetectorConfig, JepaConfig
from drivewm.lidar.jepa import make_backbone
from drivewm.lidar.scans import Scan, prepare_scan
from drivewm.lidar.voxels import Voxels

RARE = -4.0  # the heat's starting logit


def _block(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class Neck(nn.Module):
    """Two scales, as in SECOND."""

    def __init__(self, inputs: int, width: int, layers: int) -> None:
        super().__init__()
        self.fine, self.coarse = nn.Sequential(*_block(inputs, width)), nn.Sequential(*_block(width, width, 2))
        for scale in (self.fine, self.coarse):
            scale.extend(module for _ in range(layers - 1) for module in _block(width, width))

    def forward(self, features: Tensor) -> Tensor:
        fine = self.fine(features)
        return fine + F.interpolate(self.coarse(fine), fine.shape[-2:])


class Detector(nn.Module):
    def __init__(self, config: DetectorConfig, encoder: JepaConfig) -> None:
        super().__init__()
        self.config = config
        # Where labels cover only a camera's view, objects outside it must not be taught as background.
        self.voxels = encoder.voxels.model_copy(update={"label_view_only": True})
        self.grid = self.voxels.bev_grid(BEV_STRIDE // config.upsample)
        self.backbone = make_backbone(encoder).requires_grad_(not config.probe)
        inputs = self.backbone.bev_channels
        # A probe is linear. Batch norm statistics still follow the data, or a random encoder would give nothing.
        self.neck = (
            nn.BatchNorm2d(inputs, affine=False) if config.probe else Neck(inputs, config.width, config.layers)
        )
        outputs = (len(config.classes) + BOX_VALUES) * config.upsample**2
        self.head = nn.Conv2d(inputs if config.probe else config.width, outputs, 3, padding=1)
        with torch.no_grad():
            self.head.weight.mul_(0.1)

    def _maps(self, voxels: Voxels) -> tuple[Tensor, Tensor]:
        maps = F.pixel_shuffle(self.head(self.neck(self.backbone(voxels))).float(), self.config.upsample)
        return maps[:, :-BOX_VALUES] + RARE, maps[:, -BOX_VALUES:]

    def forward(self, voxels: Voxels, targets: Targets) -> dict[str, Tensor]:
        return centre_losses(*self._maps(voxels), targets)

    def detect(self, log: Log, index: int) -> Array:
        """BOX records with scores, in the ego frame."""
        return self.detect_in(prepare_scan(log, index, self.voxels))

    @torch.no_grad()
    def detect_in(self, scan: Scan, lowest_score: float = LOWEST_SCORE) -> Array:
        (logits,), (values,) = self._maps(send_to_device(scan.voxels, self.head.weight.device))
        return scan.ego_boxes(decode_boxes(logits.sigmoid(), values, self.config.classes, self.grid, lowest_score))
