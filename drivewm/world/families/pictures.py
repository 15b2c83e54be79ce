"""A log's frames, for the families that have one camera."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from drivewm.core.geometry import Array
from drivewm.core.log import Log
from drivewm.core.rig import Rig
from drivewm.data.resampling import resampled_images
from drivewm.world.tokenizers import from_pixels


@lru_cache(maxsize=2048)  # seeking in a video costs many times what these small models do
def _pixels(log: Log, frame: int, rig: Rig) -> Array:
    (pixels,) = resampled_images(log, frame, rig).values()
    return pixels


def pictures_of(log: Log, frames: Sequence[int], rig: Rig) -> Tensor:
    """(T, 3, H, W) in [-1, 1]."""
    pixels = [_pixels(log, frame, rig) for frame in frames]  # type: ignore[arg-type]  # logs hash by identity
    return from_pixels(torch.from_numpy(np.stack(pixels)))
