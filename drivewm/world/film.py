"""One imagined future as pictures and maps, after the frames that led up to it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from drivewm.core.action import integrate
from drivewm.core.frame import Frame
from drivewm.core.geometry import Array, flatten
from drivewm.world.alignment import move
from drivewm.world.config import SamplingConfig
from drivewm.world.decoder_conditions import Shot, Source
from drivewm.world.model import TokenWorldModel
from drivewm.world.rollout import Imagined
from drivewm.world.tokenizers import to_pixels
from drivewm.world.video import VideoStream

if TYPE_CHECKING:
    from drivewm.world.decoder import VideoDecoder


class Still(NamedTuple):
    time: float  # since the last observed frame
    pictures: list[Array]  # (H, W, 3) uint8, for each camera
    maps: Array  # (MAPS, rows, columns)


class Film:
    """Without a decoder, pictures are the tokenizer's previews, and the frame rate is the model's own."""

    def __init__(
        self,
        model: TokenWorldModel,
        decoder: "VideoDecoder | None",
        config: SamplingConfig,
        context: Sequence[Frame],
    ) -> None:
        self.perception, self.step_s, self.decoder, self.config = model.perception, model.step_s, decoder, config
        self.upsample = config.upsample if decoder else 1
        self._shares_text = decoder and decoder.text_model == model.dynamics.config.text_model
        self._seen = [model.perception.read([frame]) for frame in context]
        self._seen_poses = [flatten(np.linalg.inv(context[-1].world_from_ego) @ f.world_from_ego) for f in context]

    def stills(self, tokens: Tensor, actions: Array, seed: int, text: Tensor | None = None) -> Iterator[Still]:
        """For (T, N) tokens that (T, 2) actions led to, under a prompt's (slots, width) text."""
        perception, seen = self.perception, len(self._seen)
        poses = [*self._seen_poses, *integrate(actions, self.step_s)]
        streams = [self._shots(camera, tokens, poses, seed, text) for camera in range(len(perception.rig.cameras))]
        for number in range((len(poses) - 1) * self.upsample + 1):
            shots, (frame, between) = [next(stream) for stream in streams], divmod(number, self.upsample)
            if not between:
                percept = (
                    perception.perceive(self._seen[frame])
                    if frame < seen
                    else perception.decode(tokens[frame - seen, None])
                )
            maps = percept.maps
            if between and maps.numel():  # only the cameras are interpolated, so the last map scrolls
                maps = move(
                    maps, maps.new_tensor(np.linalg.inv(poses[frame]) @ shots[0].pose)[None], perception.grid
                )
            pictures = [to_pixels(shot.picture).cpu().numpy() for shot in shots]
            yield Still((number / self.upsample + 1 - seen) * self.step_s, pictures, maps[0].cpu().numpy())

    def _shots(
        self, camera: int, tokens: Tensor, poses: list[Array], seed: int, text: Tensor | None
    ) -> Iterator[Shot]:
        perception = self.perception
        context = [
            Shot(Source.KNOWN, readings.images[0, camera].to(perception.device), pose)
            for readings, pose in zip(self._seen, poses)
        ]
        imagined: Iterable[Shot] = (
            Shot(Source.TOKENS, perception.preview(frame)[camera], pose)
            for frame, pose in zip(tokens, poses[len(context) :])
        )
        if not self.decoder:
            return chain(context, imagined)
        words = text[0] if text is not None and self._shares_text else None
        stream = VideoStream(self.decoder, perception.rig.cameras[camera], self.config, seed, words)
        if self.config.backward:
            imagined = reversed([*stream.decode(reversed([*imagined]))])
        else:
            imagined = stream.decode(imagined, context)
        shots: Iterator[Shot] = chain(context, imagined)
        for _ in range(self.upsample.bit_length() - 1):
            shots = stream.doubled(shots)
        return shots


def stack_tokens(frames: Iterable[Imagined]) -> Tensor:
    """(B, T, N)."""
    return torch.stack([frame.tokens for frame in frames], dim=1)
