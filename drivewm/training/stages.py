"""Training one stage of a run: reuse it, resume it or refuse, then save it with its provenance."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from importlib import import_module

import torch
from accelerate import Accelerator

from drivewm.core.checkpoint import Header, Provenance, Run, read_header, save_checkpoint
from drivewm.core.errors import InputError
from drivewm.core.files import differences, digest, exclusive
from drivewm.core.progress import say
from drivewm.data.balance import with_failures_repeated
from drivewm.data.clips import fingerprint
from drivewm.data.readers import Corpus
from drivewm.training.config import TrainingConfig
from drivewm.training.loop import fit
from drivewm.training.recipe import Job, Recipe


def recipe_for(stage: str) -> Callable[[Job], Recipe]:
    """Imported on demand, since diffusers alone takes seconds."""
    return getattr(import_module(f"drivewm.training.{stage}"), f"{stage.title()}Recipe")


def train_stages(
    stages: Sequence[str],
    config: TrainingConfig,
    corpus: Corpus,
    run: Run,
    *,
    start: Run | None = None,
    seed: int,
    device: str,
    workers: int,
    restart: bool,
) -> dict[str, Header]:
    """Where the run `start` has a stage, training begins from its weights."""
    data = digest(*(f"{fingerprint(span.log)} {span.start} {span.stop}" for span in corpus.training))
    headers = {}
    for stage in stages:
        accelerator = Accelerator(
            cpu=device == "cpu", log_with="tensorboard", project_dir=run.folder / "tensorboard"
        )
        origin = start if start and start.path(stage).is_file() else None
        provenance = Provenance(
            stage=stage,
            config=config.of_stage(stage) | ({"start": origin.header(stage).identity} if origin else {}),
            seed=seed,
            data=data,
            parents={parent: run.header(parent).identity for parent in config.parents(stage)},
        )
        with exclusive(run.folder) if accelerator.is_main_process else nullcontext():
            job = Job(config, corpus, run, seed, accelerator.device)
            _train(job, provenance, origin, accelerator, workers, restart)
        headers[stage] = run.header(stage)
    return headers


def _train(
    job: Job, provenance: Provenance, origin: Run | None, accelerator: Accelerator, workers: int, restart: bool
) -> None:
    stage = provenance.stage
    final, progress = job.run.path(stage), job.run.folder / "progress" / f"{stage}.safetensors"
    if restart:
        progress.unlink(missing_ok=True)  # the finished checkpoint stays until there is one to replace it
    elif existing := next((path for path in (progress, final) if path.exists()), None):
        stored = read_header(existing).provenance.model_dump()
        if changed := next(differences(provenance.model_dump(), stored), None):
            raise InputError(f"{existing}: was trained with other {changed}; use another --out, or --restart")
        if existing == final:
            say(f"{stage}: already trained")
            return

    torch.manual_seed(provenance.seed)
    recipe = recipe_for(stage)(job)
    if origin:
        origin.fill(stage, recipe.trained())
    provenance = provenance.model_copy(update={"config": provenance.config | recipe.resolved()})
    schedule = getattr(job.config.train, stage)
    recipe.training = with_failures_repeated(recipe.training, schedule.failure_weight)
    accelerator.init_trackers(stage)
    try:
        fit(recipe, schedule, provenance, progress, accelerator, workers)
        if accelerator.is_main_process:
            with torch.no_grad():
                held_out = recipe.measure(schedule.held_out) if len(recipe.held_out) else {}
            accelerator.log({f"held_out/{name}": value for name, value in held_out.items()}, schedule.steps)
            save_checkpoint(final, recipe.trained().state_dict(), provenance, schedule.steps, held_out)
            progress.unlink(missing_ok=True)
    finally:
        for tracker in accelerator.trackers:
            tracker.finish()
    accelerator.wait_for_everyone()
