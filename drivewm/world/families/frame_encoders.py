"""The frozen encoders that `jepa-ac` builds on. Each maps (B, 3, H, W) in [-1, 1] to (B, tokens, width)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from drivewm.core.checkpoint import Run
from drivewm.world.dino import DEVIATION, MEAN
from drivewm.world.families.video_jepa import load_clip_encoder
from drivewm.world.pretrained import loading_pretrained


class FrameEncoder(NamedTuple):
    encode: Callable[[Tensor], Tensor]
    size: tuple[int, int]  # the picture's height and width
    tokens: int
    width: int


def load_frame_encoder(run: Run, name: str | None, device: torch.device | str) -> FrameEncoder:
    if name is not None:
        return _vjepa2(name, device)
    own = load_clip_encoder(run).to(device)
    rows, columns = own.shape
    size = rows * own.patch, columns * own.patch
    return FrameEncoder(lambda images: own(images[:, None]), size, math.prod(own.shape), own.width)


def _vjepa2(name: str, device: torch.device | str) -> FrameEncoder:
    from transformers import VJEPA2Model

    with loading_pretrained(name, "jepa-ac.encoder"), torch.random.fork_rng():
        model = (
            VJEPA2Model.from_pretrained(name, use_safetensors=True).encoder.eval().requires_grad_(False).to(device)
        )
    config = model.config

    def encode(images: Tensor) -> Tensor:
        """As in V-JEPA 2-AC, a frame is repeated to fill one tubelet."""
        mean, deviation = images.new_tensor([MEAN, DEVIATION])[..., None, None]
        clips = (((images + 1) / 2 - mean) / deviation)[:, None].repeat(1, config.tubelet_size, 1, 1, 1)
        tokens = model(clips).last_hidden_state.float()
        return torch.nn.functional.layer_norm(tokens, tokens.shape[-1:])

    side = config.crop_size
    return FrameEncoder(encode, (side, side), (side // config.patch_size) ** 2, config.hidden_size)
