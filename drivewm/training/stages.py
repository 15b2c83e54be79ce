"""Training one stage of a run: reuse it, resume it or refuse, then save it with its provenance."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import torch
from accelerate import PartialState

from drivewm.core.checkpoint import Header, Provenance, Run, read_header, save_checkpoint
from drivewm.core.errors import InputError
from drivewm.core.files import differences, digest, exclusive
from drivewm.core.log import Log
from drivewm.core.parallel import run_jobs
from drivewm.core.progress import noting_skipped, say, track
from drivewm.data.balance import with_failures_repeated, with_share
from drivewm.data.fingerprints import fingerprints
from drivewm.data.readers import Corpus
from drivewm.training.carrying import carry_stages, drop_outdated_copies, is_replaceable
from drivewm.training.config import FAMILIES, INFERRING_ACTIONS, TrainingConfig
from drivewm.training.loop import fit
from drivewm.training.model_labels import ModelLabelledLog
from drivewm.training.recipe import Job, Recipe
from drivewm.training.resume import gathered
from drivewm.training.spreading import join_processes
from drivewm.world.families.latent_actions import infer_poses, load_latent_actions


def recipe_for(stage: str) -> Callable[[Job], Recipe]:
    """Imported on demand, since diffusers alone takes seconds."""
    module = "families." * (stage in FAMILIES) + stage.replace("-", "_")
    return getattr(import_module(f"drivewm.training.{module}"), f"{stage.title().replace('-', '')}Recipe")


class Trained(NamedTuple):
    headers: dict[str, Header]
    job: Job
    outdated: list[str]  # stages of the run that was fine-tuned, whose parents have changed


def train_stages(
    stages: Sequence[str],
    config: TrainingConfig,
    corpus: Corpus,
    run: Run,
    *,
    start: Run | None = None,
    simulated: Collection[Log] = (),
    seed: int,
    device: str,
    workers: int,
    restart: bool,
    ray: str | None = None,
) -> Trained:
    """Where the run `start` has a stage, training begins from its weights. Its other stages come along.

    The `simulated` logs of the corpus get their share of the samples, however few they are.
    """
    if workers:  # the loader's own would hang or leave a traceback, in a script that cannot be imported
        list(run_jobs(int, [0], 1, isolate=True))
    processes, own_device = join_processes(device)
    with exclusive(run.folder, "progress", "cache", "cache/*") if processes.is_main_process else nullcontext():
        with processes.main_process_first():
            known = fingerprints(corpus.logs)
        job = Job(config, corpus, run, seed, own_device, known, max(workers, 1), ray, start, frozenset(simulated))
        for stage in stages:
            _carry(job, stages)
            _reuse_or_train(stage, _with_logs_for(stage, job), workers, restart)
        return Trained({stage: run.header(stage) for stage in stages}, job, _carry(job, stages))


def _carry(job: Job, trained: Sequence[str]) -> list[str]:
    processes, misfits = PartialState(), []
    if processes.is_main_process:
        drop_outdated_copies(job.run)
        misfits = carry_stages(job.run, job.start, trained, job.config.fine_tune.keep) if job.start else []
    processes.wait_for_everyone()
    return misfits


def _with_logs_for(stage: str, job: Job) -> Job:
    """Of mixed data, a stage takes the logs that have its labels. A detector never learns from a model's."""
    teaches: Callable[[Log], bool] | None = {
        "objects": lambda log: not isinstance(log, ModelLabelledLog),
        "signals": lambda log: log.road(0) is not None,
        "policy": lambda log: log.advice() is not None,
    }.get(stage)
    if not teaches:
        return job
    training, held_out = (
        [span for span in part if teaches(span.log)] for part in (job.corpus.training, job.corpus.held_out)
    )
    return replace(job, corpus=Corpus(training, held_out)) if training else job


def _reuse_or_train(stage: str, job: Job, workers: int, restart: bool) -> None:
    config, run, processes = job.config, job.run, PartialState()
    inferred = stage in INFERRING_ACTIONS and not all(log.has_poses for log in job.corpus.logs)
    parents = (*config.parents(stage), *["latent-actions"] * inferred)
    origin = job.start if job.start and job.start.path(stage).is_file() else None
    tuning = {"start": origin.header(stage).identity, "fine_tune": config.fine_tune.model_dump()} if origin else {}
    provenance = Provenance(
        stage=stage,
        config=config.of_stage(stage) | tuning,
        seed=job.seed,
        data=digest(*(f"{job.fingerprints[span.log]} {span.start} {span.stop}" for span in job.corpus.training)),
        parents={parent: run.header(parent).identity for parent in parents},
    )
    progress = run.folder / "progress" / f"{stage}.safetensors"
    if restart and run.path(stage).exists():
        read_header(run.path(stage))  # only our own checkpoints are replaced
    if restart and processes.is_main_process:
        progress.unlink(missing_ok=True)  # the finished checkpoint stays until there is one to replace it
    needed = restart or not _finished(job, progress, provenance)
    processes.wait_for_everyone()
    if needed:
        if inferred:
            _infer_poses(job)
        with noting_skipped() as skipped:
            _train(job, provenance, origin, progress, workers, skipped)
    processes.wait_for_everyone()


def _infer_poses(job: Job) -> None:
    model = load_latent_actions(job.run).to(job.device)
    logs = [log for log in job.corpus.logs if not log.has_poses]
    for log in track(logs, "inferring actions", len(logs), show=bool(logs) and PartialState().is_main_process):
        infer_poses(model, log)


def _finished(job: Job, progress: Path, provenance: Provenance) -> bool:
    stage, run = provenance.stage, job.run
    own = [progress] if is_replaceable(stage, run) else [progress, run.path(stage)]
    existing = next((path for path in own if path.exists()), None)
    if existing:
        stored = read_header(existing).provenance.model_dump()
        stored["config"]["model"] = job.config.stored_model(stage, stored["config"])
        if changed := next(differences(provenance.model_dump(), stored), None):
            raise InputError(f"{existing}: was trained with other {changed}; use another --out, or --restart")
        if existing != progress:
            PartialState().on_main_process(say)(f"{provenance.stage}: already trained")
    return existing not in (None, progress)


@contextmanager
def _board(folder: Path) -> Iterator[Callable[[dict[str, float], int], None]]:
    """Logs to TensorBoard, from the main process."""
    from torch.utils.tensorboard import SummaryWriter

    with (
        closing(SummaryWriter(str(folder), max_queue=1))
        if PartialState().is_main_process
        else nullcontext() as writer
    ):

        def log(values: dict[str, float], step: int) -> None:
            for name, value in values.items() if writer else ():
                writer.add_scalar(name, value, step)  # type: ignore[union-attr]

        yield log


def _train(
    job: Job, provenance: Provenance, origin: Run | None, progress: Path, workers: int, skipped: set[str]
) -> None:
    stage, processes = provenance.stage, PartialState()
    torch.manual_seed(provenance.seed)
    recipe = recipe_for(stage)(job)
    if origin:
        origin.fill(stage, recipe.trained())
    provenance = provenance.model_copy(update={"config": provenance.config | recipe.resolved()})
    schedule = job.config.schedule(stage)
    if origin:
        schedule = schedule.model_copy(
            update={"learning_rate": schedule.learning_rate * job.config.fine_tune.rate_share}
        )
    recipe.training = with_share(recipe.training, job.simulated, job.config.fine_tune.simulated_share)
    recipe.training = with_failures_repeated(recipe.training, schedule.failure_weight)
    with _board(job.run.folder / "tensorboard" / stage) as log:
        fit(recipe, schedule, provenance, progress, log, workers, skipped)
        if schedule.shard and processes.use_distributed:  # one process measures, and so needs a whole model
            weights, recipe = gathered(recipe.model.state_dict().items()), recipe_for(stage)(job)
            if processes.is_main_process:
                recipe.model.to(job.device).eval().load_state_dict(weights)
        if processes.is_main_process:
            with torch.no_grad():
                recipe.finish()
                held_out = recipe.measure(schedule.held_out) if len(recipe.held_out) else {}
            log({f"held_out/{name}": value for name, value in held_out.items()}, schedule.steps)
            save_checkpoint(
                job.run.path(stage), recipe.trained().state_dict(), provenance, schedule.steps, held_out, skipped
            )
            progress.unlink(missing_ok=True)
