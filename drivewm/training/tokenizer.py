"""Recipe: the image tokenizer, and the BEV tokenizer on the frozen JEPA encoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import default_collate

from drivewm.core.errors import reading
from drivewm.core.frame import Frame
from drivewm.core.log import Log
from drivewm.core.rig import Rig
from drivewm.data.balance import balanced
from drivewm.data.resampling import matching_cameras, resampled_frame
from drivewm.lidar.loading import load_jepa
from drivewm.training.config import check_bev_fits
from drivewm.training.recipe import Job, Recipe
from drivewm.training.scene_labels import bev_labels, image_labels
from drivewm.training.tokenizer_losses import BevLosses, ImageLosses, TokenizerLosses
from drivewm.training.tokenizer_metrics import measure_tokenizers
from drivewm.world.perception import Perception, Readings, model_rig

type Labels = dict[str, Any]


class TokenizerRecipe(Recipe):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.config = config = job.config.tokenizer
        self.training = balanced(self.training, config.balance)
        self._frames_of = {log: indices[:, 0] for log, indices in self.training.parts}
        jepa = load_jepa(job.run) if config.lidar else None
        if jepa:
            with reading(job.run.path("jepa")):
                check_bev_fits(jepa.config, config)
        kept = job.config.fine_tune.keep if job.start else None
        # What the model could do, it could do with its own sensors.
        if job.start and (job.simulated or kept):
            rig = Rig.model_validate(job.start.config("tokenizer")["rig"])
        else:
            rig = model_rig(job.corpus.logs[0].rig, config)
        for log in job.corpus.logs:
            matching_cameras(log, rig)
        self.perception = Perception(config, rig, jepa).to(job.device)
        self.model, tokenizers = TokenizerLosses(), self.perception.tokenizers
        self.read = self.perception.read
        self.bev_grids = tokenizers.bev and (tokenizers.bev.grid, tokenizers.bev.centre_grid)
        tokenizers.eval()  # the loop sets training mode for what it trains
        if tokenizers.image and kept != "camera":
            self.model["image"] = ImageLosses(tokenizers.image, config.image)
        if tokenizers.bev and kept != "lidar":
            self.model["bev"] = BevLosses(tokenizers.bev, config.bev)

    def trained(self) -> nn.Module:
        return self.perception.tokenizers

    def resolved(self) -> dict[str, Any]:
        return {"rig": self.perception.rig.model_dump(mode="json")}

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Frame, Labels]:
        index, rig = frames[0], self.read.rig
        frame = resampled_frame(log, index, rig)
        labels: Labels = {"bev": bev_labels(log, index, frame, *self.bev_grids)} if self.bev_grids else {}
        if rig.cameras:
            # From the clips of this log, which are balanced and are all on this side of the split.
            others = self._frames_of[log] if index in self._frames_of.get(log, ()) else [index]
            shown = [index, *rng.choice(others, self.config.image.frames_per_sample - 1).tolist()]
            labels["image"] = default_collate([image_labels(log, number, rig) for number in shown])
        return frame, labels

    def collate(self, samples: list[tuple[Frame, Labels]]) -> tuple[Readings, Labels]:
        frames, labels = zip(*samples)
        return self.read(frames), default_collate(list(labels))

    @torch.no_grad()
    def arguments(self, batch: tuple[Readings, Labels]) -> tuple[dict[str, tuple]]:
        (_, voxels, relief), labels = batch
        parts: dict[str, tuple] = {}
        if self.perception.rig.cameras:
            parts["image"] = tuple(part.flatten(0, 1) for part in labels["image"])
        if self.perception.jepa and voxels:
            parts["bev"] = self.perception.jepa.features(voxels), relief, labels["bev"]
        return (parts,)

    def before_step(self, progress: float) -> None:
        image = self.config.image
        for losses in self.model.modules():
            if isinstance(losses, ImageLosses):
                losses.adversarial = image.adversarial_weight > 0 and progress >= image.adversarial_from

    def measure(self, count: int) -> dict[str, float]:
        return measure_tokenizers(
            self.perception, list(self.batches(self.training, count)), list(self.batches(self.held_out, count))
        )
