"""Recipe: AD-L-JEPA on single scans, with no labels."""

from collections.abc import Sequence

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor
from torch.nn import functional as F

from drivewm.core.errors import InputError
from drivewm.core.log import Log
from drivewm.core.progress import skipping_bad_input
from drivewm.data.clips import Clips
from drivewm.lidar.jepa import AdLJepa, draw_mask, occupied_cells
from drivewm.lidar.scans import prepare_scan
from drivewm.lidar.voxels import Voxels, batch_voxels
from drivewm.training.metrics import auc, aucs
from drivewm.training.recipe import Job, Recipe

# Healthy embeddings have a total variance near one half, and a rank in the tens.
COLLAPSED = {"embedding_variance": 0.01, "effective_rank": 2.0}
GRACE = 0.05  # of the training, to get out of a poor start


def refuse_collapse(stage: str, progress: float, scalars: dict[str, Tensor]) -> None:
    for name, lowest in COLLAPSED.items():
        if progress > GRACE and scalars.get(name, lowest) < lowest:
            advice = f"raise {stage}.variance_weight or lower the learning rate, and pass --restart"
            raise InputError(f"{stage} collapsed: {name} is {scalars[name]:.3g}, under {lowest:g}; {advice}")


class JepaRecipe(Recipe):
    model: AdLJepa

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.config = job.config.jepa
        self.model = AdLJepa(self.config)
        logs, counts = [span.log for span in job.corpus.training[:8]], []
        for log in logs:
            with skipping_bad_input():
                counts.append(len(prepare_scan(log, 0, self.config.voxels).voxels.features))
        if counts and not any(counts):
            raise InputError(
                f"{logs[0].name}: no point lies between jepa.voxels.lower and upper; are the units metres?"
            )

    def sample(self, log: Log, frames: Sequence[int], rng: np.random.Generator) -> tuple[Voxels, Tensor]:
        voxels = prepare_scan(log, frames[0], self.config.voxels, self.config.augment, rng).voxels
        return voxels, draw_mask(voxels, self.config, rng)

    def collate(self, samples: list[tuple[Voxels, Tensor]]) -> tuple[Voxels, Tensor]:
        scans, masks = zip(*samples)
        return batch_voxels(scans), torch.stack(masks)

    def after_step(self, progress: float, scalars: dict[str, Tensor]) -> None:
        self.model.update_target(progress)
        refuse_collapse("jepa", progress, scalars)

    def measure(self, count: int) -> dict[str, float]:
        return hidden_cell_aucs(self.model, self.held_out, count)


def _hidden_cells(model: AdLJepa, voxels: Voxels, rng: np.random.Generator) -> list[Tensor]:
    """For each hidden cell: whether it is occupied, the model's score, and neighbour counts in three windows."""
    hidden, occupied = draw_mask(voxels, model.config, rng)[None], occupied_cells(voxels, model.config)
    score = model.occupancy_scores(*send_to_device((voxels, hidden), model.empty_token.device)).cpu()
    counts = (F.avg_pool2d((occupied & ~hidden).float(), size, stride=1, padding=size // 2) for size in (3, 5, 7))
    return [values[hidden] for values in (occupied, score, *counts)]


@torch.no_grad()
def hidden_cell_aucs(model: AdLJepa, frames: Clips, count: int) -> dict[str, float]:
    """How well predictions tell which hidden cells hold points, beside counting the visible ones around them."""
    rows = []
    for number in frames.spread(count):
        log, (index,) = frames[number]
        with skipping_bad_input():
            voxels = prepare_scan(log, index, model.config.voxels).voxels
            rows.append(_hidden_cells(model, voxels, np.random.default_rng(number)))
    if not rows:
        return {}
    occupied, score, *baselines = map(torch.cat, zip(*rows))
    best_window = max(baselines, key=lambda counts: auc(counts, occupied))
    scores = {"hidden_cell_auc": score, "hidden_cell_auc_of_neighbour_count": best_window}
    return aucs(scores, occupied) | {"frames": len(rows)}
