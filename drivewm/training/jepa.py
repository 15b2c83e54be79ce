"""Recipe: AD-L-JEPA on single scans, with no labels."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.log import Log
from drivewm.lidar.augment import augment
from drivewm.lidar.jepa import AdLJepa, draw_mask, occupied_cells
from drivewm.lidar.voxels import Voxels, batch_voxels, voxelise
from drivewm.training.metrics import auc
from drivewm.training.recipe import Job, Recipe


class JepaRecipe(Recipe):
    model: AdLJepa

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.config = job.config.jepa
        self.model = AdLJepa(self.config)

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Voxels, Tensor]:
        scan = voxelise(augment(log.points(frames[0]), rng), self.config.voxels, rng)
        return scan, draw_mask(scan, self.config, rng)

    def collate(self, samples: list[tuple[Voxels, Tensor]]) -> tuple[Voxels, Tensor]:
        scans, masks = zip(*samples)
        return batch_voxels(scans), torch.stack(masks)

    def after_step(self, progress: float) -> None:
        self.model.update_target(progress)

    def measure(self, count: int) -> dict[str, float]:
        rows = []
        for voxels, hidden in self.batches(self.held_out, count):
            occupied = occupied_cells(voxels, self.config)
            score = self.model.occupancy_scores(voxels, hidden)
            neighbours = F.avg_pool2d((occupied & ~hidden).float(), 3, stride=1, padding=1)
            rows.append((score[hidden], neighbours[hidden], occupied[hidden]))
        score, neighbours, occupied = map(torch.cat, zip(*rows))
        return {
            "hidden_cell_auc": auc(score, occupied),
            "hidden_cell_auc_of_neighbour_count": auc(neighbours, occupied),
        }
