"""Recipe: the video diffusion decoder, on the tokens of real frames."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from drivewm.core.errors import reading
from drivewm.core.log import Log
from drivewm.data.sensors import fit_image
from drivewm.training.config import check_decoder_fits
from drivewm.training.metrics import psnr
from drivewm.training.recipe import Job, Recipe
from drivewm.world.config import SamplingConfig
from drivewm.world.decoder import NOISE_LEVELS, VideoDecoder
from drivewm.world.loading import load_perception
from drivewm.world.tokenizers import from_pixels


class DecoderRecipe(Recipe):
    model: VideoDecoder

    def __init__(self, job: Job) -> None:
        super().__init__(job, job.config.decoder.frames, job.config.world.step_s)
        self.tokenizers = load_perception(job.run).tokenizers.to(job.device)
        with reading(job.run.path("tokenizer")):
            check_decoder_fits(self.tokenizers.config, job.config.decoder)
        self.model = VideoDecoder(job.config.decoder)

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Tensor, Tensor, int]:
        size, camera = self.tokenizers.config.image, log.rig.cameras[0].name
        pixels = np.stack([fit_image(log.image(index, camera), size.height, size.width) for index in frames])
        video = from_pixels(torch.from_numpy(pixels))
        noise = torch.from_numpy(rng.standard_normal(video.shape, dtype=np.float32))
        # Detail is decided at low noise, so those levels are drawn more often.
        return video, noise, int(NOISE_LEVELS * rng.random() ** 2)

    def arguments(self, batch: tuple[Tensor, Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        video, noise, timesteps = batch
        preview = self.tokenizers.image.decode(self.tokenizers.image.encode(video.flatten(0, 1)))
        return video, preview.float().unflatten(0, video.shape[:2]), noise, timesteps

    def measure(self, count: int) -> dict[str, float]:
        mean_image = torch.cat([batch[0] for batch in self.batches(self.training, count)]).mean((0, 1))
        rows = []
        for seed, batch in enumerate(self.batches(self.held_out, count, size=1)):
            (video,), (preview,), _, _ = self.arguments(batch)
            rows.append((video, preview, self.model.decode(preview, SamplingConfig().decoder_steps, seed)))
        video, preview, decoded = map(torch.cat, zip(*rows))
        return {
            "psnr": psnr(decoded, video),
            "psnr_of_preview": psnr(preview, video),
            "psnr_of_mean_image": psnr(mean_image, video),
        }
