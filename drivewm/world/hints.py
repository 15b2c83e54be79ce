"""What is known of a frame before its tokens are: the past, moved into it, and the layout of its objects.

Nothing here learns. A small transformer cannot find this geometry for itself, and a large one need not.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.geometry import Array
from drivewm.core.raster import paint, rectangles
from drivewm.world.alignment import aligned_history, move, recent
from drivewm.world.autoencoder import TokenAutoencoder
from drivewm.world.clip import TokenClip
from drivewm.world.objects import is_person, outlines, pixel_grid
from drivewm.world.perception import Perception
from drivewm.world.tokenizers import MAPS, ImageTokenizer, channels_last
from drivewm.world.tracks import as_tracks
from drivewm.world.warp import warp

LAYOUT_LAYERS = 2  # vehicles and barriers; people
LAYOUT_UPSCALE = 4  # cells of a camera's layout along each side of a token


class Hints(NamedTuple):
    """For B * T frames. In `image` and `bev`, the first channels are a guess at each token's code."""

    image: Tensor  # (B * T * cameras, image_channels, ...) on the tokens' grid
    bev: Tensor  # (B * T, dimensions + 1, ...) on the tokens' grid
    maps: Tensor  # (B * T, map_channels, rows, columns): past occupancies, the other MAPS, the layout


def image_channels(dimensions: int) -> int:
    return 2 * (dimensions + 1) + LAYOUT_LAYERS * LAYOUT_UPSCALE**2


def map_channels(history: int) -> int:
    return history + len(MAPS) - 1 + LAYOUT_LAYERS


def _code_maps(autoencoder: TokenAutoencoder, tokens: Tensor) -> Tensor:
    """(B, dimensions + 1, rows, columns): the codes, and a channel that says they are known."""
    return F.pad(autoencoder.quantiser.codes(tokens), (0, 1), value=1.0).mT.unflatten(-1, autoencoder.token_shape)


@torch.no_grad()
def hints_for(perception: Perception, clip: TokenClip, past_maps: Tensor, history: int) -> Hints:
    """For each frame after the clip's first `history`, given what the tokens of the frame before decode to."""
    tokens, present = (recent(values, history)[0].flatten(0, 1) for values in (clip.tokens, clip.present))
    motion, present = clip.motion[:, history:].flatten(0, 1), present[:, None, None, None]
    tracks = [row[row["listed"] > 0] for row in as_tracks(clip.tracks[:, history:].flatten(0, 1).cpu().numpy())]
    image = bev = maps = motion.new_zeros(0)
    if perception.tokenizers.image:
        image = _image_hints(perception, perception.tokenizers.image, tokens, present, motion, tracks)
    if tokenizer := perception.tokenizers.bev:
        grid = tokenizer.grid
        bev = move(_code_maps(tokenizer.autoencoder, perception.split(tokens)[1]) * present, motion, grid)
        occupancy = (clip.occupancy * clip.present[..., None, None])[:, :, None]
        shapes = (
            rectangles(row["centre"], row["yaw"], row["size"].clip(1.0), is_person(row["kind"])) for row in tracks
        )
        layout = torch.from_numpy(np.stack([paint(frame, grid, LAYOUT_LAYERS) for frame in shapes]))
        past = (
            aligned_history(occupancy, clip.motion, history, grid),
            move(past_maps[:, 1:] * present, motion, grid),
        )
        maps = channels_last(torch.cat([*past, layout.to(motion.device)], dim=1))
    return Hints(image, bev, maps)


def _image_hints(
    perception: Perception,
    tokenizer: ImageTokenizer,
    tokens: Tensor,
    present: Tensor,
    motion: Tensor,
    tracks: list[Array],
) -> Tensor:
    """Codes do not interpolate well, so the last picture is decoded, moved and encoded again."""
    autoencoder, stride, views = tokenizer.autoencoder, perception.config.image.stride, []
    for camera, past in zip(perception.rig.cameras, perception.split(tokens)[0].split(autoencoder.tokens, dim=1)):
        moved, in_view = warp(tokenizer.decode(past), motion, camera)
        guess = autoencoder.to_latents(tokenizer.features(moved)).float().tanh()
        known = torch.cat([guess, F.avg_pool2d(in_view, stride), _code_maps(autoencoder, past)], dim=1) * present
        layouts = []
        for row in tracks:
            shapes = outlines(camera, row["centre"], row["yaw"], row["size"])
            shapes["layer"] = is_person(row["kind"])
            layouts.append(paint(shapes, pixel_grid(camera, stride / LAYOUT_UPSCALE), LAYOUT_LAYERS))
        layout = F.pixel_unshuffle(torch.from_numpy(np.stack(layouts)), LAYOUT_UPSCALE)
        views.append(torch.cat([known, layout.to(known.device)], dim=1))
    return channels_last(torch.stack(views, dim=1).flatten(0, 1))
