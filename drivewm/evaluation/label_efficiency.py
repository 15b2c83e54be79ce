"""What pretraining buys a detector: the same training from both encoders, over label fractions and seeds."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

from drivewm.core.checkpoint import Run
from drivewm.core.files import replacing
from drivewm.core.parallel import run_jobs
from drivewm.core.progress import note_skipped, track
from drivewm.data.readers import Corpus
from drivewm.lidar.config import JepaConfig
from drivewm.training.config import TrainingConfig
from drivewm.training.stages import train_stages


@dataclass(frozen=True)
class _Job:
    config: TrainingConfig
    open_corpus: Callable[[], Corpus]
    pretrained: Run
    run: Run
    seed: int
    device: str


def _train(job: _Job) -> None:
    if job.config.detector.pretrained:
        with replacing(job.run.path("jepa")) as scratch:
            shutil.copyfile(job.pretrained.path("jepa"), scratch)
    train_stages(
        ["detector"],
        job.config,
        job.open_corpus(),
        job.run,
        seed=job.seed,
        device=job.device,
        workers=0,
        restart=False,
    )


def _compare(scratch: Sequence[_Job], pretrained: Sequence[_Job], measure: str) -> dict[str, Any]:
    cold, warm = ([job.run.header("detector").held_out[measure] for job in jobs] for jobs in (scratch, pretrained))
    gains = [round(a - b, 2) for a, b in zip(warm, cold)]
    return {
        "scratch": mean(cold),
        "pretrained": mean(warm),
        "gain": mean(warm) - mean(cold),
        "gain_for_each_seed": gains,
    }


def compare_detectors(
    config: TrainingConfig,
    open_corpus: Callable[[], Corpus],
    pretrained: Run,
    out: Path,
    *,
    fractions: Sequence[float],
    seeds: Sequence[int],
    probes: Sequence[bool],
    device: str,
    workers: int,
) -> dict[str, dict[str, Any]]:
    """One row for each way of training and label fraction. Each detector is a run of its own under `out`."""
    encoder, jobs = JepaConfig.model_validate(pretrained.config("jepa")["model"]), {}
    for probe, fraction, seed, start in product(probes, fractions, seeds, ("scratch", "pretrained")):
        changes = {"probe": probe, "label_fraction": fraction, "pretrained": start == "pretrained"}
        own = config.model_copy(update={"jepa": encoder, "detector": config.detector.model_copy(update=changes)})
        run = Run(out / f"{'probe' if probe else 'tuned'}-{fraction:g}-{start}-{seed}")
        jobs[probe, fraction, start, seed] = _Job(own, open_corpus, pretrained, run, seed, device)
    for _ in track(run_jobs(_train, list(jobs.values()), workers), "detectors", len(jobs), show=workers > 1):
        pass

    note_skipped(cause for job in jobs.values() for cause in job.run.header("detector").skipped_files)
    rows = {}
    for probe, fraction in product(probes, fractions):
        scratch, warm = (
            [jobs[probe, fraction, start, seed] for seed in seeds] for start in ("scratch", "pretrained")
        )
        figures = scratch[0].run.header("detector").held_out
        measures = (name for name in figures if name in ("map", "map_3d") or name.endswith("3d_moderate"))
        rows[f"{'frozen probe' if probe else 'fine-tuned'} on {100 * fraction:g}% of the labels"] = {
            "labelled_frames": scratch[0].run.config("detector")["labelled_frames"],
            **{measure: _compare(scratch, warm, measure) for measure in measures},
        }
    return rows
