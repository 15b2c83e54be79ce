"""Camera images and AD-L-JEPA features as tokens."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.forecast import KINDS
from drivewm.core.geometry import Array
from drivewm.lidar.centres import BOX_VALUES, decode_boxes
from drivewm.lidar.config import BEV_STRIDE, VoxelConfig
from drivewm.lidar.occupancy import RELIEF_LAYERS
from drivewm.world.autoencoder import TokenAutoencoder, expander
from drivewm.world.config import BevTokenizerConfig, ImageTokenizerConfig
from drivewm.world.signal import SignalHead

MAPS = ("occupancy", "drivable", "stop_line", "vehicle", "person")
EMPTY_LOGIT = -3.0  # most cells are free; starting there saves learning it
CENTRE_UPSCALE = 2


def from_pixels(pixels: Tensor) -> Tensor:
    """(..., H, W, 3) uint8 to (..., 3, H, W) in [-1, 1]."""
    return pixels.movedim(-1, -3) / 127.5 - 1


def to_pixels(images: Tensor) -> Tensor:
    return ((images.movedim(-3, -1) + 1) * 127.5).round().clamp(0, 255).to(torch.uint8)


def channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


class ImageTokenizer(nn.Module):
    def __init__(self, config: ImageTokenizerConfig) -> None:
        super().__init__()
        self.patch = config.patch
        width, shape = 3 * config.patch**2, (config.height // config.patch, config.width // config.patch)
        self.autoencoder = TokenAutoencoder(width, shape, config.channels, config.levels)
        self.to_patches = nn.Conv2d(config.channels[0], width, 3, padding=1)
        self.signal = SignalHead(self.autoencoder.tokens, config.channels[-1])

    def features(self, images: Tensor) -> Tensor:
        patches = channels_last(F.pixel_unshuffle(images, self.patch))
        return self.autoencoder.shrink(self.autoencoder.enter(patches))

    def draw(self, interpreted: Tensor) -> Tensor:
        return F.pixel_shuffle(self.to_patches(self.autoencoder.expand(interpreted)), self.patch).float()

    def encode(self, images: Tensor) -> Tensor:
        return self.autoencoder.quantise(self.features(images))[1]

    def decode(self, tokens: Tensor) -> Tensor:
        return self.draw(self.autoencoder.interpret(self.autoencoder.quantiser.codes(tokens))).clamp(-1, 1)

    def read_signal(self, tokens: Tensor) -> Tensor:
        return self.signal(self.autoencoder.interpret(self.autoencoder.quantiser.codes(tokens)).flatten(2).mT)


class Scene(NamedTuple):
    """A top-down reading of B frames."""

    maps: Tensor  # (B, MAPS, rows, columns) logits
    heat: Tensor  # (B, KINDS, ...) logits of the objects' centres
    boxes: Tensor  # (B, BOX_VALUES, ...)


class SceneHead(nn.Conv2d):
    def __init__(self, width: int, upscale: int) -> None:
        self.upscale = upscale
        self.sizes = [len(MAPS) * upscale**2, (len(KINDS) + BOX_VALUES) * CENTRE_UPSCALE**2]
        super().__init__(width, sum(self.sizes), 1)
        for weights in self.parameters():  # so that what no label teaches stays empty
            nn.init.zeros_(weights)

    def read(self, features: Tensor) -> Scene:
        maps, centres = self(F.relu(features)).float().split(self.sizes, dim=1)
        heat, boxes = F.pixel_shuffle(centres, CENTRE_UPSCALE).split([len(KINDS), BOX_VALUES], dim=1)
        return Scene(F.pixel_shuffle(maps, self.upscale) + EMPTY_LOGIT, heat + 1.5 * EMPTY_LOGIT, boxes)


class BevTokenizer(nn.Module):
    """Quantises the JEPA encoder's features, with the scan's relief for the detail inside their cells.

    Tokens decode to a scene, and back to the features. A second head reads the scene before quantising,
    which places objects more exactly, for frames that were really seen.
    """

    def __init__(self, config: BevTokenizerConfig, voxels: VoxelConfig, features: int) -> None:
        super().__init__()
        self.grid = voxels.bev_grid(config.occupancy_stride)
        self.centre_grid = voxels.bev_grid(BEV_STRIDE // CENTRE_UPSCALE)
        self.upscale = BEV_STRIDE // config.occupancy_stride
        cells, width = voxels.bev_grid(), config.channels[0]
        # Unit vectors have small entries, and differ from each other by less still.
        self.standardise = nn.BatchNorm2d(features, affine=False)
        inputs = features + RELIEF_LAYERS * self.upscale**2
        self.autoencoder = TokenAutoencoder(inputs, (cells.rows, cells.columns), config.channels, config.levels)
        self.to_scene, self.to_features = SceneHead(width, self.upscale), nn.Conv2d(width, features, 1)
        self.expand_seen, self.to_seen = expander(config.channels), SceneHead(width, self.upscale)
        self.skip = nn.Conv2d(width, width, 3, padding=1)

    def encode(self, features: Tensor, relief: Tensor) -> tuple[Tensor, Tensor, Scene]:
        """Codes, tokens, and the scene as it was seen."""
        inputs = torch.cat([self.standardise(features), F.pixel_unshuffle(2 * relief, self.upscale)], dim=1)
        fine = self.autoencoder.enter(channels_last(inputs))
        coarse = self.autoencoder.shrink(fine)
        return *self.autoencoder.quantise(coarse), self.to_seen.read(self.expand_seen(coarse) + self.skip(fine))

    def expand(self, codes: Tensor) -> Tensor:
        return self.autoencoder.expand(self.autoencoder.interpret(codes))

    def decode(self, tokens: Tensor) -> Scene:
        return self.to_scene.read(self.expand(self.autoencoder.quantiser.codes(tokens)))

    def objects(self, scene: Scene, lowest_score: float) -> list[Array]:
        """BOX records for each frame, best first."""
        pairs = zip(scene.heat.sigmoid(), scene.boxes)
        return [decode_boxes(heat, boxes, KINDS, self.centre_grid, lowest_score) for heat, boxes in pairs]


class Tokenizers(nn.Module):
    """A model without cameras has no `image`, and one without LiDAR has no `bev`."""

    def __init__(self, image: ImageTokenizer | None, bev: BevTokenizer | None) -> None:
        super().__init__()
        self.image, self.bev = image, bev
        self.to(memory_format=torch.channels_last)
