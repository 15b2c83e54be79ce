"""The one training loop."""

import math
import time
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch.utils.data import DataLoader

from drivewm.core.checkpoint import Provenance
from drivewm.core.errors import InputError
from drivewm.core.progress import track
from drivewm.training.batches import Batches
from drivewm.training.config import Schedule
from drivewm.training.muon import Muon, hidden_matrices
from drivewm.training.recipe import Recipe
from drivewm.training.resume import load_progress, save_progress

SAVE_EVERY_S = 60.0
LOG_EVERY = 10


def one_cycle(step: int, schedule: Schedule) -> tuple[float, float]:
    """Learning rate and Adam's beta1: cosine up from a tenth of the rate, then down to almost nothing."""
    progress, peak = step / schedule.steps, schedule.warm_up
    rising = progress < peak
    distance = (peak - progress) / peak if rising else (progress - peak) / (1 - peak)
    height = (1 + math.cos(math.pi * distance)) / 2
    floor = 0.1 if rising else 1e-5
    return schedule.learning_rate * (floor + (1 - floor) * height), 0.95 - 0.1 * height


def _optimiser(recipe: Recipe, schedule: Schedule) -> Muon:
    matrices = hidden_matrices(recipe.model) if schedule.optimiser == "muon" else set()
    groups = [
        {"params": weights, "share": share, "orthogonal": orthogonal}
        for part, share in recipe.parameter_groups()
        for orthogonal in (False, True)
        if (weights := [weight for weight in part.parameters() if (weight in matrices) == orthogonal])
    ]
    return Muon(groups, weight_decay=schedule.weight_decay, fused=True)


def fit(
    recipe: Recipe,
    schedule: Schedule,
    provenance: Provenance,
    progress: Path,
    accelerator: Accelerator,
    workers: int,
) -> None:
    """Train `recipe.model` to the last step. `progress` is where an unfinished run is saved and resumed."""
    model = recipe.model.to(accelerator.device).train()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = _optimiser(recipe, schedule)
    done = load_progress(progress, model, optimiser) if progress.exists() else 0
    if schedule.compile:
        model.compile()
    wrapped, optimiser = accelerator.prepare(model, optimiser)

    batches = Batches(
        recipe, provenance.seed, schedule.batch, accelerator.process_index, accelerator.num_processes
    )
    steps = range(done, schedule.steps)
    loader = DataLoader(batches, batch_size=None, sampler=steps, num_workers=workers)
    saved_at = time.monotonic()
    for step, batch in track(
        zip(steps, loader), provenance.stage, schedule.steps, done, accelerator.is_main_process
    ):
        if isinstance(batch, InputError):
            raise batch
        recipe.before_step(step / schedule.steps)
        rate, beta1 = one_cycle(step, schedule)
        for group in optimiser.param_groups:
            group.update(lr=rate * group["share"], betas=(beta1, 0.99))
        with torch.autocast(accelerator.device.type, torch.bfloat16, enabled=schedule.precision == "bf16"):
            scalars = wrapped(*recipe.arguments(send_to_device(batch, accelerator.device)))
        accelerator.backward(scalars["loss"])
        gradient_norm = accelerator.clip_grad_norm_(trained, schedule.clip)
        if not gradient_norm.isfinite():
            stage = provenance.stage
            raise InputError(
                f"{stage} diverged at step {step}; lower train.{stage}.learning_rate and pass --restart"
            )
        optimiser.step()
        optimiser.zero_grad()
        recipe.after_step(step / schedule.steps, scalars)

        if step % LOG_EVERY == 0:
            values = {name: value.item() for name, value in (scalars | {"gradient_norm": gradient_norm}).items()}
            accelerator.log(values | {"learning_rate": rate}, step)
        if time.monotonic() - saved_at >= SAVE_EVERY_S and accelerator.is_main_process:
            save_progress(progress, model, optimiser, provenance, step + 1)
            saved_at = time.monotonic()
    model.eval()
