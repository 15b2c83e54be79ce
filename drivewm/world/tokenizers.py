"""Camera images and AD-L-JEPA features as tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.lidar.config import BEV_STRIDE, VoxelConfig
from drivewm.world.autoencoder import TokenAutoencoder
from drivewm.world.config import BevTokenizerConfig, ImageTokenizerConfig, TokenizerConfig

EMPTY_LOGIT = -3.0  # most cells are free; starting there saves learning it


def from_pixels(pixels: Tensor) -> Tensor:
    """(..., H, W, 3) uint8 to (..., 3, H, W) in [-1, 1]."""
    return pixels.movedim(-1, -3) / 127.5 - 1


def to_pixels(images: Tensor) -> Tensor:
    return ((images.movedim(-3, -1) + 1) * 127.5).round().clamp(0, 255).to(torch.uint8)


def occupancy_loss(logits: Tensor, occupancy: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits.float(), occupancy.float())


class ImageTokenizer(nn.Module):
    def __init__(self, config: ImageTokenizerConfig) -> None:
        super().__init__()
        self.patch = config.patch
        width, shape = 3 * config.patch**2, (config.height // config.patch, config.width // config.patch)
        self.autoencoder = TokenAutoencoder(width, width, shape, config.channels, config.levels)

    def encode(self, images: Tensor) -> Tensor:
        return self.autoencoder.encode(F.pixel_unshuffle(images, self.patch))

    def decode(self, tokens: Tensor) -> Tensor:
        return F.pixel_shuffle(self.autoencoder.decode(tokens), self.patch).clamp(-1, 1)

    def forward(self, images: Tensor) -> Tensor:
        patches = F.pixel_unshuffle(images, self.patch)
        error = self.autoencoder(patches).float() - patches
        return 0.2 * error.abs().mean() + 2.0 * error.square().mean()  # GAIA-1's weights


class BevTokenizer(nn.Module):
    """Quantises the JEPA encoder's features. Its tokens decode to occupancy, and back to the features."""

    def __init__(self, config: BevTokenizerConfig, voxels: VoxelConfig, features: int) -> None:
        super().__init__()
        self.feature_weight = config.feature_weight
        self.grid = voxels.bev_grid(config.occupancy_stride)
        self.upscale = BEV_STRIDE // config.occupancy_stride
        cells = voxels.bev_grid()
        # Unit vectors have small entries, and differ from each other by less still.
        self.standardise = nn.BatchNorm2d(features, affine=False)
        self.autoencoder = TokenAutoencoder(
            features, self.upscale**2 + features, (cells.rows, cells.columns), config.channels, config.levels
        )

    def _occupancy_logits(self, decoded: Tensor) -> Tensor:
        return F.pixel_shuffle(decoded[:, : self.upscale**2], self.upscale)[:, 0] + EMPTY_LOGIT

    def encode(self, features: Tensor) -> Tensor:
        return self.autoencoder.encode(self.standardise(features))

    def decode(self, tokens: Tensor) -> Tensor:
        """(B, rows, columns) probabilities of occupancy."""
        return self._occupancy_logits(self.autoencoder.decode(tokens)).sigmoid()

    def forward(self, features: Tensor, occupancy: Tensor) -> Tensor:
        decoded = self.autoencoder(self.standardise(features))
        distance = 1 - F.cosine_similarity(decoded[:, self.upscale**2 :].float(), features).mean()
        return occupancy_loss(self._occupancy_logits(decoded), occupancy) + self.feature_weight * distance


class Tokenizers(nn.Module):
    def __init__(self, config: TokenizerConfig, voxels: VoxelConfig, features: int) -> None:
        super().__init__()
        self.config = config
        self.image = ImageTokenizer(config.image)
        self.bev = BevTokenizer(config.bev, voxels, features)

    def forward(self, images: Tensor, features: Tensor, occupancy: Tensor) -> dict[str, Tensor]:
        image, bev = self.image(images), self.bev(features, occupancy)
        return {"loss": image + bev, "image": image, "bev": bev}
