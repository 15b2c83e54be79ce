"""The frozen encoders that `jepa-ac` builds on."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drivewm.core.checkpoint import Run
from drivewm.world.dino import DEVIATION, MEAN
from drivewm.world.families.video_jepa import load_clip_encoder
from drivewm.world.pretrained import frozen_pretrained


class FrameEncoder(nn.Module):
    """Maps (B, 3, H, W) pictures in [-1, 1] to (B, tokens, width) embeddings."""

    size: tuple[int, int]  # the picture's height and width
    tokens: int
    width: int


class OwnEncoder(FrameEncoder):
    """The run's `video-jepa` stage, shown clips of one frame."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.model = model = load_clip_encoder(run)
        self.size = model.shape[0] * model.patch, model.shape[1] * model.patch
        self.tokens, self.width = math.prod(model.shape), model.width

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images[:, None])


class VJepa2Encoder(FrameEncoder):
    """A published V-JEPA 2 model. As in V-JEPA 2-AC, a frame is repeated to fill one tubelet."""

    def __init__(self, name: str) -> None:
        from transformers import VJEPA2Model

        super().__init__()
        self.model = frozen_pretrained(VJEPA2Model, name, "jepa-ac.encoder").encoder
        config = self.model.config
        self.size = config.crop_size, config.crop_size
        self.tokens, self.width = (config.crop_size // config.patch_size) ** 2, config.hidden_size

    def forward(self, images: Tensor) -> Tensor:
        mean, deviation = images.new_tensor([MEAN, DEVIATION])[..., None, None]
        clips = (((images + 1) / 2 - mean) / deviation)[:, None].repeat(1, self.model.config.tubelet_size, 1, 1, 1)
        return F.layer_norm(self.model(clips).last_hidden_state.float(), (self.width,))


def load_frame_encoder(run: Run, name: str | None, device: torch.device | str) -> FrameEncoder:
    return (OwnEncoder(run) if name is None else VJepa2Encoder(name)).to(device)
