"""What the decoder is told about a clip. Its four tasks differ only in which frames are known or have tokens."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.core.rig import Camera
from drivewm.world.warp import warp

CHANNELS = 8


class Source(Enum):
    TOKENS = "its picture is the preview of its tokens"
    KNOWN = "its picture is final"
    BETWEEN = "it has no picture, and lies between two known frames"


class Shot(NamedTuple):
    source: Source
    picture: Tensor  # (3, H, W)
    pose: Array  # (3, 3) of the ego, in any frame that the clip shares


class Conditions(NamedTuple):
    """For (B, T) frames."""

    sketch: Tensor  # (B, T, 3, H, W) the best guess without learning
    detail: Tensor  # the same shape: how the known frames, moved into this one, differ from the sketch
    tokens: Tensor  # (B, T, 1, H, W): where the sketch comes from tokens
    known: Tensor  # (B, T) bool
    text: Tensor  # (B, text width), for what tokens are too coarse to hold, such as streaks of rain
    stills: Tensor  # (B,) bool: the frames are separate pictures

    def channels(self) -> Tensor:
        known = self.known[..., None, None, None].expand_as(self.tokens)
        return torch.cat([self.sketch, 4 * self.detail, self.tokens, known], dim=2)


def conditions_for(shots: Sequence[Shot], camera: Camera, text: Tensor, stills: bool = False) -> Conditions:
    """A batch of one clip."""
    known = [number for number, shot in enumerate(shots) if shot.source is Source.KNOWN]

    def moved(origin: int, shot: Shot) -> tuple[Tensor, Tensor]:
        picture, motion = shots[origin].picture, np.linalg.inv(shots[origin].pose) @ shot.pose
        return warp(picture[None], picture.new_tensor(motion[None]), camera)

    sketches, details = [], []
    for number, shot in enumerate(shots):
        sketch, detail = shot.picture[None], torch.zeros_like(shot.picture[None])
        if shot.source is Source.BETWEEN:
            (first, in_first), (second, in_second) = moved(number - 1, shot), moved(number + 1, shot)
            sketch = torch.lerp(first, second, (in_second + 0.01) / (in_first + in_second + 0.02))
            detail = (second - first) / 2 * in_first * in_second
        elif shot.source is Source.TOKENS and known:
            picture, in_view = moved(min(known, key=lambda origin: abs(origin - number)), shot)
            detail = (picture - sketch) * in_view
        sketches.append(sketch)
        details.append(detail)
    sketch = torch.cat(sketches)[None]
    tokens, is_known = (
        torch.tensor([[shot.source is source for shot in shots]], device=sketch.device)
        for source in (Source.TOKENS, Source.KNOWN)
    )
    token_map = torch.ones_like(sketch[:, :, :1]) * tokens[..., None, None, None]
    return Conditions(
        sketch, torch.cat(details)[None], token_map, is_known, text[None], is_known.new_tensor([stills])
    )
