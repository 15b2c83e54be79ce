"""What a run can do before and after fine-tuning, measured on the same simulated logs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from drivewm.core.checkpoint import Run
from drivewm.core.files import read_json, write_json
from drivewm.training.carrying import carry_stages
from drivewm.training.recipe import Job
from drivewm.training.stages import recipe_for

# The held-out figures of each stage that say whether it still does its job.
ABILITIES = {
    "objects": ("vehicle_recall", "vehicle_precision", "pedestrian_recall", "pedestrian_precision"),
    "tokenizer": ("image_psnr", "drivable_iou", "vehicle_iou", "person_iou"),
    "world": ("token_loss", "occupancy_iou"),
    "paths": ("end_error_m",),
    "casting": ("presence_loss",),
    "signals": ("accuracy",),
    "policy": ("speed_error",),
    "decoder": ("psnr",),
}


def _measured(stage: str, job: Job, notes: Path) -> dict[str, float]:
    note = notes / f"{job.run.header(stage).identity}.json"
    if not note.exists():
        recipe = recipe_for(stage)(job)
        job.run.load(stage, recipe.trained())
        recipe.model.to(job.device).eval()
        with torch.no_grad():
            write_json(note, recipe.measure(job.config.schedule(stage).held_out) if len(recipe.held_out) else {})
    return read_json(note)


def compare_abilities(stages: Sequence[str], job: Job, start: Run, folder: Path) -> dict[str, dict[str, float]]:
    """Each ability of the `stages`, in `start` and in the job's run. `folder` keeps the work."""
    before = Run(folder / "before")  # a copy, since measuring writes caches
    carry_stages(before, start)
    abilities = {}
    for stage in (stage for stage in stages if stage in ABILITIES and before.has(stage)):
        old, new = (_measured(stage, replace(job, run=run), folder) for run in (before, job.run))
        for name in (name for name in ABILITIES[stage] if name in old or name in new):
            abilities[f"{stage} {name}"] = {"before": old.get(name, 0.0), "after": new.get(name, 0.0)}
    return abilities
