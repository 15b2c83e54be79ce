"""Decoding a video of any length, as a stream of overlapping chunks."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from drivewm.core.action import action_of, motion_of
from drivewm.core.rig import Camera
from drivewm.world.config import SamplingConfig
from drivewm.world.decoder_conditions import Shot, Source, conditions_for

if TYPE_CHECKING:  # previews need not wait for diffusers
    from drivewm.world.decoder import VideoDecoder


class VideoStream:
    """One camera's."""

    def __init__(
        self,
        decoder: "VideoDecoder",
        camera: Camera,
        config: SamplingConfig,
        seed: int,
        text: Tensor | None = None,
    ) -> None:
        self.decoder, self.camera, self.config = decoder, camera, config
        self.text = torch.zeros(decoder.text_width) if text is None else text
        self._generator = torch.Generator().manual_seed(seed)

    def _drawn(self, shots: Sequence[Shot]) -> list[Shot]:
        if all(shot.source is Source.KNOWN for shot in shots):
            return list(shots)
        given = conditions_for(shots, self.camera, self.text.to(shots[0].picture.device))
        pictures = self.decoder.draw(given, self.config, self._generator)[0]
        return [Shot(Source.KNOWN, picture, shot.pose) for shot, picture in zip(shots, pictures)]

    def decode(self, shots: Iterable[Shot], context: Sequence[Shot] = ()) -> Iterator[Shot]:
        """Finish previews. Each chunk starts with the end of the last one, and the first with the `context`."""
        config, shots = self.decoder.config, iter(shots)
        overlap = list(context[-config.overlap :])
        while fresh := list(islice(shots, config.frames - len(overlap))):
            chunk = self._drawn([*overlap, *fresh])
            yield from chunk[len(overlap) :]
            overlap = chunk[-config.overlap :]

    def doubled(self, shots: Iterable[Shot]) -> Iterator[Shot]:
        """N finished frames to 2 N - 1."""
        shots = iter(shots)
        chunk = list(islice(shots, 1))
        yield from chunk
        while fresh := list(islice(shots, self.decoder.config.frames // 2)):
            chunk = chunk[-1:]
            for shot in fresh:
                chunk += [_halfway(chunk[-1], shot), shot]
            yield from self._drawn(chunk)[1:]


def _halfway(first: Shot, second: Shot) -> Shot:
    arc = action_of((np.linalg.inv(first.pose) @ second.pose)[None], 0.5)
    return Shot(Source.BETWEEN, first.picture, first.pose @ motion_of(arc, 0.25)[0])
