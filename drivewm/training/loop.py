"""The one training loop."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object, send_to_device
from torch import Tensor, nn

from drivewm.core.batch import shared_batches, total
from drivewm.core.checkpoint import Provenance
from drivewm.core.errors import InputError, reading
from drivewm.core.interrupts import postponed_ending
from drivewm.core.progress import say, track
from drivewm.training.batches import Batches
from drivewm.training.config import Schedule
from drivewm.training.muon import Muon, hidden_matrices
from drivewm.training.recipe import Recipe
from drivewm.training.resume import load_progress, save_progress
from drivewm.training.spreading import Step, averaging, recompute_activations, spread, whole
from drivewm.world.compiling import should_compile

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


def _passes(wrapped: nn.Module, parts: Sequence[Any], device: torch.device, bf16: bool) -> dict[str, Tensor]:
    """Accumulate the gradient of a step's batch, and return the means of its scalars."""
    scalars = defaultdict(list)
    for number, part in enumerate(parts, 1):
        with averaging(wrapped, now=number == len(parts)):
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                results = wrapped(send_to_device(part, device))
            (results["loss"] / len(parts)).backward()
        for name, value in results.items():
            scalars[name].append(value.detach())
    return {name: torch.stack(values).mean() for name, values in scalars.items()}


def fit(
    recipe: Recipe,
    schedule: Schedule,
    provenance: Provenance,
    progress: Path,
    log: Callable[[dict[str, float], int], None],
    workers: int,
    skipped: set[str],
) -> None:
    """Train `recipe.model` to the last step. `progress` is where an unfinished run is saved and resumed.

    `skipped` is from an open `noting_skipped`. By the end it also has those of earlier runs and other processes.
    """
    model, stage, processes = recipe.model.train(), provenance.stage, PartialState()
    with reading(f"train.{stage}.batch", InputError):
        batches = Batches(
            recipe,
            provenance.seed,
            schedule.batch,
            schedule.accumulate,
            processes.process_index,
            processes.num_processes,
        )
    if schedule.recompute:
        recompute_activations(model)
    if should_compile(schedule.compile, recipe.device, f"train.{stage}.compile"):
        model.compile()
    wrapped = spread(Step(recipe), recipe.device, schedule.shard)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = _optimiser(recipe, schedule)
    done = load_progress(progress, model, optimiser) if progress.exists() else 0

    steps = range(done, schedule.steps)
    loader = batches.load(steps, workers)
    saved_at = time.monotonic()
    with recipe.alongside(resumed=done > 0), postponed_ending() as ending, shared_batches(model), closing(loader):
        for step, parts in track(zip(steps, loader), stage, schedule.steps, done, processes.is_main_process):
            recipe.before_step(step / schedule.steps)
            rate, beta1 = one_cycle(step, schedule)
            for group in optimiser.param_groups:
                group.update(lr=rate * group["share"], betas=(beta1, 0.99))
            scalars = _passes(wrapped, parts, recipe.device, schedule.precision == "bf16")
            gradient_norm = whole(nn.utils.clip_grad_norm_(trained, schedule.clip))

            # All processes must agree on what comes next.
            wishes = [bool(ending), time.monotonic() - saved_at >= schedule.save_every_s]
            loss, stop, save = total(torch.cat([scalars["loss"][None], gradient_norm.new_tensor(wishes)])).tolist()
            if not math.isfinite(loss + gradient_norm.item()):
                raise InputError(
                    f"{stage} diverged at step {step}; lower train.{stage}.learning_rate and pass --restart"
                )
            optimiser.step()
            optimiser.zero_grad()
            recipe.after_step(step / schedule.steps, scalars)

            if step % LOG_EVERY == 0:
                values = {
                    name: value.item() for name, value in (scalars | {"gradient_norm": gradient_norm}).items()
                }
                log(values | {"loss": loss / processes.num_processes, "learning_rate": rate}, step)
            if stop or save or step + 1 == schedule.steps:  # measuring, which comes last, may take long too
                skipped.update(gather_object(list(skipped)))
                save_progress(progress, model, optimiser, provenance, step + 1, skipped)
                saved_at = time.monotonic()
            if stop:
                processes.wait_for_everyone()  # a launcher kills the rest when one process ends
                processes.on_main_process(say)(f"{stage}: saved at step {step + 1}; the same command carries on")
                ending.insist()
                break
    model.eval()
