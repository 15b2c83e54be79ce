"""Recipe: the video diffusion decoder, on the tokens of real frames, with GAIA-1's four tasks."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.errors import reading
from drivewm.core.geometry import flatten
from drivewm.core.log import Log
from drivewm.core.rig import Rig
from drivewm.data.balance import balanced
from drivewm.data.resampling import matching_cameras, resampled_images
from drivewm.training.caption_cache import cached_captions
from drivewm.training.config import check_decoder_fits
from drivewm.training.metrics import psnr
from drivewm.training.recipe import Job, Recipe
from drivewm.world.config import SamplingConfig
from drivewm.world.decoder import NOISE_LEVELS, VideoDecoder
from drivewm.world.decoder_conditions import Conditions, Shot, Source, conditions_for
from drivewm.world.loading import load_perception
from drivewm.world.tokenizers import from_pixels

IMAGE, VIDEO, AUTOREGRESSIVE, INTERPOLATION = TASKS = range(4)
TEXT_DROPOUT = 0.35


class Sample(NamedTuple):
    video: Tensor  # (T, 3, H, W)
    poses: Tensor  # (T, 3, 3)
    camera: Tensor
    task: Tensor
    text: Tensor
    dropped: Tensor  # (T, 1, rows, columns) tokens that are withheld
    noise: Tensor
    timestep: Tensor


class DecoderRecipe(Recipe):
    model: VideoDecoder

    def __init__(self, job: Job) -> None:
        self.config = job.config.decoder
        super().__init__(job, self.config.frames, job.config.world.step_s)
        self.training = balanced(self.training, job.config.tokenizer.balance)
        perception = load_perception(job.run).to(job.device)
        with reading(job.run.path("tokenizer")):
            check_decoder_fits(perception.config, self.config)
            if not perception.tokenizers.image:
                raise ValueError("it has no camera, so there is no video to decode")
        self.tokenizer, self.rig = perception.tokenizers.image, perception.rig.model_copy(update={"lidar": None})
        self.token_shape = self.tokenizer.autoencoder.token_shape
        for log in job.corpus.logs:
            matching_cameras(log, self.rig)
        self.captions = cached_captions(job, "decoder")
        self.model = VideoDecoder(self.config, job.config.world.text_model, self.captions.width)
        self._task: int | None = None

    def resolved(self) -> dict[str, Any]:
        return {"text_model": self.model.text_model, "text_width": self.model.text_width}

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> Sample:
        task, number = rng.choice(TASKS) if self._task is None else self._task, rng.integers(len(self.rig.cameras))
        if task == INTERPOLATION:  # at about two or four times the rate, as far as the log's own allows
            stride = max(round((frames[1] - frames[0]) / rng.choice([2, 4])), 1)
            frames = range(frames[0], frames[0] + stride * len(frames), stride)
        elif task == AUTOREGRESSIVE and rng.random() < self.config.backward_share:
            frames = frames[::-1]
        rig = Rig(cameras=(self.rig.cameras[number],))
        pixels = np.stack([image for index in frames for image in resampled_images(log, index, rig).values()])
        video, poses = from_pixels(torch.from_numpy(pixels)), log.world_from_ego[list(frames)]
        dropped = rng.random((len(frames), 1, *self.token_shape)) < self.config.token_dropout
        captioned = self._task is None and rng.random() >= TEXT_DROPOUT
        return Sample(
            video,
            torch.from_numpy(flatten(np.linalg.inv(poses[0]) @ poses)).float(),
            torch.tensor(number),
            torch.tensor(task),
            self.captions.embed([log.caption(frames[-1]) if captioned else ""])[0, 0],
            torch.from_numpy(dropped & (self._task is None)),
            torch.from_numpy(rng.standard_normal(video.shape, dtype=np.float32)),
            torch.tensor(int(NOISE_LEVELS * rng.random() ** 2)),  # detail is decided at low noise
        )

    def _source(self, task: int, frame: int) -> Source:
        if task == INTERPOLATION:
            return Source.BETWEEN if frame % 2 else Source.KNOWN
        return Source.KNOWN if task == AUTOREGRESSIVE and frame < self.config.overlap else Source.TOKENS

    @torch.no_grad()
    def arguments(self, batch: Sample) -> tuple[Tensor, Conditions, Tensor, Tensor]:
        video = batch.video.flatten(0, 1)
        previews = self.tokenizer.decode(self.tokenizer.encode(video))
        dropped = F.interpolate(batch.dropped.flatten(0, 1).float(), video.shape[-2:])
        previews = torch.lerp(previews, previews.mean((2, 3), keepdim=True), dropped).view_as(batch.video)
        clips = []
        for drawn, (real, poses, camera, task, text, *_) in zip(previews, zip(*batch)):
            sources = (self._source(int(task), frame) for frame in range(len(real)))
            shots = [
                Shot(source, (real if source is Source.KNOWN else drawn)[frame], poses[frame].cpu().numpy())
                for frame, source in enumerate(sources)
            ]
            clips.append(conditions_for(shots, self.rig.cameras[int(camera)], text, stills=int(task) == IMAGE))
        given = Conditions(*map(torch.cat, zip(*clips)))
        given = given._replace(tokens=given.tokens * (1 - dropped.view_as(given.tokens)))
        return batch.video, given, batch.noise, batch.timestep

    def measure(self, count: int) -> dict[str, float]:
        pictures, generator = defaultdict(list), torch.Generator().manual_seed(0)
        for self._task, name in ((VIDEO, "psnr"), (INTERPOLATION, "interpolation_psnr")):
            for batch in self.batches(self.held_out, count):
                video, given, _, _ = self.arguments(batch)
                guesses = {name: self.model.draw(given, SamplingConfig(), generator)}
                if self._task == VIDEO:
                    guesses["psnr_of_preview"] = given.sketch
                else:
                    guesses["interpolation_psnr_of_cross_fade"] = (video.roll(1, 1) + video.roll(-1, 1)) / 2
                for figure, guess in guesses.items():
                    pictures[figure].append((guess[~given.known], video[~given.known]))
        return {figure: psnr(*map(torch.cat, zip(*pairs))) for figure, pairs in pictures.items()}
