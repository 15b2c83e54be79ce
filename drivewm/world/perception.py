"""From sensor readings to tokens, the same way in training and on the road."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from drivewm.core.boxes import BOX
from drivewm.core.errors import InputError
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array
from drivewm.core.grid import BevGrid
from drivewm.core.rig import Rig
from drivewm.data.resampling import cropped_camera
from drivewm.lidar.config import VoxelConfig
from drivewm.lidar.detector import Detector
from drivewm.lidar.jepa import AdLJepa
from drivewm.lidar.occupancy import RELIEF_LAYERS, relief
from drivewm.lidar.own_returns import without_own_returns
from drivewm.lidar.scans import scan_of
from drivewm.lidar.voxels import Voxels, batch_voxels
from drivewm.world.config import ImageTokenizerConfig, TokenizerConfig
from drivewm.world.detection import detect_objects, objects_to_track
from drivewm.world.tokenizers import MAPS, BevTokenizer, ImageTokenizer, Tokenizers, from_pixels

SEEN_SCORE, DRAWN_SCORE = 0.25, 0.45  # for an object to count, in a scan and in generated tokens
NO_GRID = BevGrid(0, 0, 1, 1, 0, 0)


class Readings(NamedTuple):
    images: Tensor  # (B, cameras, 3, H, W) in [-1, 1]
    voxels: Voxels | None
    relief: Tensor  # (B, RELIEF_LAYERS, rows, columns); the first layer is the occupancy


class Percept(NamedTuple):
    """What B frames hold. Without LiDAR, the maps have no cells and there are no objects."""

    tokens: Tensor  # (B, N): each camera's, then the BEV's
    maps: Tensor  # (B, MAPS, rows, columns) in [0, 1]
    objects: list[Array]  # BOX records


def model_rig(rig: Rig, config: TokenizerConfig) -> Rig:
    """The sensors of a data set's rig that the model uses, at the model's size."""
    size = config.image
    cameras = tuple(cropped_camera(camera, size.height, size.width) for camera in rig.cameras[: config.cameras])
    return Rig(lidar=rig.lidar if config.lidar else None, cameras=cameras, rate_hz=rig.rate_hz)


@dataclass(frozen=True)
class FrameReader:
    """Turns frames of the model's rig into tensors on the CPU. It has no weights, so a worker can be sent it."""

    rig: Rig
    size: ImageTokenizerConfig
    grid: BevGrid
    voxels: VoxelConfig | None

    def __call__(self, frames: Sequence[Frame]) -> Readings:
        size = self.size
        pixels = np.empty((len(frames), len(self.rig.cameras), size.height, size.width, 3), np.uint8)
        for number, frame in enumerate(frames):
            for place, camera in enumerate(self.rig.cameras):
                if np.shape(frame.images.get(camera.name, ())) != pixels.shape[2:]:
                    wanted = f"{size.width}x{size.height} picture from camera {camera.name!r}"
                    raise InputError(f"the frame at {frame.time:g} s has no {wanted}, which the model needs")
                pixels[number, place] = frame.images[camera.name]
        return Readings(from_pixels(torch.from_numpy(pixels)), *self.scans(frames))

    def scans(self, frames: Sequence[Frame]) -> tuple[Voxels | None, Tensor]:
        """The voxels and the relief alone."""
        if not self.voxels:
            return None, torch.zeros(len(frames), RELIEF_LAYERS, 0, 0)
        clouds = [without_own_returns(_points_of(frame)) for frame in frames]
        voxels = batch_voxels([scan_of(points, self.voxels).voxels for points in clouds])
        return voxels, torch.from_numpy(np.stack([relief(points, self.grid) for points in clouds]))


def _points_of(frame: Frame) -> Array:
    if frame.points is None:
        raise InputError(f"the frame at {frame.time:g} s has no LiDAR scan, which the model needs")
    return frame.points


class Perception(nn.Module):
    def __init__(self, config: TokenizerConfig, rig: Rig, jepa: AdLJepa | None) -> None:
        super().__init__()
        self.config, self.rig, self.jepa = config, rig, jepa
        image = ImageTokenizer(config.image) if rig.cameras else None
        bev = BevTokenizer(config.bev, jepa.config.voxels, jepa.encoder.bev_channels) if jepa else None
        self.tokenizers = Tokenizers(image, bev)
        self.grid = bev.grid if bev else NO_GRID
        self.image_tokens = len(rig.cameras) * image.autoencoder.tokens if image else 0
        self.detector: Detector | None = None  # a stage of its own, which takes over from the BEV tokenizer's head
        self.read = FrameReader(rig, config.image, self.grid, jepa.config.voxels if jepa else None)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def see(self, frames: Sequence[Frame]) -> Percept:
        """All that frames of the model's rig hold."""
        percept = self.perceive(self.read(frames))
        if not self.detector:
            return percept
        pairs = zip(map(_points_of, frames), percept.objects)
        return percept._replace(objects=[objects_to_track(self.detector, *pair) for pair in pairs])

    @torch.no_grad()
    def detect(self, frame: Frame) -> Array:
        """BOX records from a frame's scan alone."""
        if self.detector:
            return detect_objects(self.detector, _points_of(frame))
        (features, reliefs), bev = self.features(frame), self.tokenizers.bev
        assert bev
        return bev.objects(bev.encode(features, reliefs)[2], SEEN_SCORE)[0]

    @torch.no_grad()
    def features(self, frame: Frame) -> tuple[Tensor, Tensor]:
        """The encoder's features of a frame's scan, and its relief, each as a batch of one."""
        if not self.jepa:
            raise InputError("this model has no LiDAR, and so no encoder of scans")
        voxels, reliefs = send_to_device(self.read.scans([frame]), self.device)
        return self.jepa.features(voxels), reliefs

    @torch.no_grad()
    def perceive(self, readings: Readings) -> Percept:
        """What the tokenizers make of the readings."""
        images, voxels, reliefs = send_to_device(readings, self.device)
        image, bev = self.tokenizers.image, self.tokenizers.bev
        tokens = [image.encode(images.flatten(0, 1)).reshape(len(images), -1)] if image else []
        if not (bev and self.jepa):
            return self.decode(tokens[0])
        _, bev_tokens, scene = bev.encode(self.jepa.features(voxels), reliefs)
        maps = torch.cat([reliefs[:, :1], scene.maps[:, 1:].sigmoid()], dim=1)
        return Percept(torch.cat([*tokens, bev_tokens], dim=1), maps, bev.objects(scene, SEEN_SCORE))

    @torch.no_grad()
    def decode(self, tokens: Tensor, objects: bool = True) -> Percept:
        """What (B, N) tokens alone show from above."""
        bev, nothing = self.tokenizers.bev, [np.zeros(0, BOX)] * len(tokens)
        if not bev:
            return Percept(tokens, torch.zeros(len(tokens), len(MAPS), 0, 0, device=tokens.device), nothing)
        scene = bev.decode(self.split(tokens)[1])
        return Percept(tokens, scene.maps.sigmoid(), bev.objects(scene, DRAWN_SCORE) if objects else nothing)

    @torch.no_grad()
    def preview(self, tokens: Tensor) -> Tensor:
        """(..., N) tokens as (..., cameras, 3, H, W) images, by the tokenizer's own decoder."""
        image, size = self.tokenizers.image, self.config.image
        shape = (*tokens.shape[:-1], len(self.rig.cameras), 3, size.height, size.width)
        if not image:
            return torch.zeros(shape, device=tokens.device)
        return image.decode(self.split(tokens)[0].reshape(-1, image.autoencoder.tokens)).reshape(shape)

    def split(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The cameras' and the BEV's part of (..., N) tokens."""
        return tokens[..., : self.image_tokens], tokens[..., self.image_tokens :]
