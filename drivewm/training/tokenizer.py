"""Recipe: the image tokenizer, and the BEV tokenizer on the frozen JEPA encoder."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from drivewm.core.errors import reading
from drivewm.core.frame import Frame
from drivewm.core.log import Log
from drivewm.lidar.loading import load_jepa
from drivewm.training.config import check_bev_fits
from drivewm.training.metrics import best_iou, psnr
from drivewm.training.recipe import Job, Recipe
from drivewm.world.perception import Perception, Readings
from drivewm.world.tokenizers import Tokenizers


class TokenizerRecipe(Recipe):
    model: Tokenizers

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        jepa = load_jepa(job.run).to(job.device)
        with reading(job.run.path("jepa")):
            check_bev_fits(jepa.config, job.config.tokenizer)
        self.model = Tokenizers(job.config.tokenizer, jepa.config.voxels, jepa.encoder.bev_channels)
        self.perception = Perception(jepa, self.model)

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> Frame:
        return log[frames[0]]

    def collate(self, samples: list[Frame]) -> Readings:
        return self.perception.read(samples)

    def arguments(self, batch: Readings) -> tuple[Tensor, Tensor, Tensor]:
        return batch.images, self.perception.jepa.features(batch.voxels), batch.occupancy

    def measure(self, count: int) -> dict[str, float]:
        seen = [(batch.images, batch.occupancy) for batch in self.batches(self.training, count)]
        mean_image, mean_occupancy = (torch.cat(part).float().mean(0) for part in zip(*seen))
        rows = []
        for batch in self.batches(self.held_out, count):
            image, bev = self.perception.split(self.perception.tokenise(batch))
            decoded = self.model.image.decode(image), self.model.bev.decode(bev)
            rows.append((batch.images, batch.occupancy, image, bev, *decoded))
        images, occupancy, image_tokens, bev_tokens, previews, probability = map(torch.cat, zip(*rows))
        return {
            "image_psnr": psnr(previews, images),
            "image_psnr_of_mean_image": psnr(mean_image, images),
            "occupancy_iou": best_iou(probability, occupancy),
            "occupancy_iou_of_mean_grid": best_iou(mean_occupancy, occupancy),
            "image_codes_used": len(image_tokens.unique()),
            "bev_codes_used": len(bev_tokens.unique()),
        }
