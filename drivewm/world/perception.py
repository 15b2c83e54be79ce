"""From sensor readings to tokens, the same way in training and on the road."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from drivewm.core.errors import InputError
from drivewm.core.frame import Frame
from drivewm.data.sensors import fit_image
from drivewm.lidar.jepa import AdLJepa
from drivewm.lidar.occupancy import occupancy
from drivewm.lidar.voxels import Voxels, batch_voxels, voxelise
from drivewm.world.tokenizers import Tokenizers, from_pixels


class Readings(NamedTuple):
    images: Tensor  # (B, 3, H, W) in [-1, 1]
    voxels: Voxels
    occupancy: Tensor  # (B, rows, columns) bool


class Perception(nn.Module):
    def __init__(self, jepa: AdLJepa, tokenizers: Tokenizers) -> None:
        super().__init__()
        self.jepa, self.tokenizers = jepa, tokenizers

    @property
    def device(self) -> torch.device:
        return self.jepa.empty_token.device

    def read(self, frames: Sequence[Frame]) -> Readings:
        """Fit the first camera and the LiDAR of each frame to the model's sizes, on the CPU."""
        size = self.tokenizers.config.image
        images, scans, grids = [], [], []
        for frame in frames:
            if frame.points is None or not frame.images:
                raise InputError(
                    f"the frame at {frame.time:g} s lacks a camera or the LiDAR; the model needs both"
                )
            images.append(torch.tensor(fit_image(next(iter(frame.images.values())), size.height, size.width)))
            scans.append(voxelise(frame.points, self.jepa.config.voxels))
            grids.append(torch.from_numpy(occupancy(frame.points, self.tokenizers.bev.grid)))
        return Readings(from_pixels(torch.stack(images)), batch_voxels(scans), torch.stack(grids))

    @torch.no_grad()
    def tokenise(self, readings: Readings) -> Tensor:
        """(B, tokens): the image's, then the BEV's."""
        readings = send_to_device(readings, self.device)
        bev = self.tokenizers.bev.encode(self.jepa.features(readings.voxels))
        return torch.cat([self.tokenizers.image.encode(readings.images), bev], dim=1)

    def split(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The image's and the BEV's part of (..., tokens)."""
        rows, columns = self.tokenizers.image.autoencoder.token_shape
        return tokens[..., : rows * columns], tokens[..., rows * columns :]
