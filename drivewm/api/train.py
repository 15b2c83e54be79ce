"""`drivewm train`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.api.config import SHIPPED, Config, check_at_least, choose_device, find_run, load_config
from drivewm.core.checkpoint import Run
from drivewm.core.errors import InputError, reading
from drivewm.core.progress import note_skipped, noting_skipped
from drivewm.data.readers import Corpus, Paths, open_corpus
from drivewm.training.config import (
    FAMILIES,
    INFERRING_ACTIONS,
    LIDAR_STAGES,
    STAGES,
    check_bev_fits,
    check_decoder_fits,
)


def train(
    stage: str,
    *,
    data: Paths,
    out: str | Path,
    model: str | Path | None = None,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    steps: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: int = 0,
    restart: bool = False,
    ray: str | None = None,
) -> dict[str, Any]:
    """Train one stage, or "all", on one or more data sets. A rerun resumes; `restart` trains afresh.

    With `model`, that run is fine-tuned: it gives the models' settings, and the weights to start from.
    """
    if stage != "all" and stage not in STAGES:
        raise InputError(f"unknown stage {stage!r}; choose from {', '.join(STAGES)}, all")
    check_at_least(1, steps=steps, limit=limit)
    check_at_least(0, seed=seed, workers=workers)
    load_config(config, overrides)
    corpus, run, start = open_corpus(data, limit), Run(Path(out)), find_run(model) if model else None
    if run.folder.resolve() in {other.folder.resolve() for other in (start, SHIPPED) if other}:
        raise InputError(f"--out {out}: would overwrite the weights that it starts from; name another folder")
    if stage in LIDAR_STAGES:
        corpus.require(lidar=True)
    implied = _settings_of(start) if start else _sensors_of(corpus)
    lengths = (f"train.{name}.steps={steps}" for name in STAGES if steps)
    # `accelerate launch` passes its options on in the environment.
    asked = {
        "shard=true": ("ACCELERATE_USE_FSDP", "true"),
        "precision=bf16": ("ACCELERATE_MIXED_PRECISION", "bf16"),
    }
    implied += [
        f"train.{name}.{it}" for it, (key, on) in asked.items() if os.environ.get(key) == on for name in STAGES
    ]
    settings = load_config(config, [*implied, *overrides, *lengths])
    stages = settings.world_model_stages(corpus) if stage == "all" else [stage]
    if "tokenizer" in stages:
        corpus.require(lidar=settings.tokenizer.lidar, camera=settings.tokenizer.cameras > 0)
    if stage in FAMILIES:
        corpus.require(camera=True, lidar="signals" in FAMILIES[stage], advice="signals" in FAMILIES[stage])
    infers = "latent-actions" in stages or run.path("latent-actions").exists()
    posed = {"paths", "casting", "policy", "jepa-ac", *(() if infers else INFERRING_ACTIONS)}
    corpus.require(poses=bool(posed & {*stages}))
    if stage == "all":  # a misfit would otherwise show only after the first stages have trained
        with reading(f"config {config}"):
            check_bev_fits(settings.jepa, settings.tokenizer)
            check_decoder_fits(settings.tokenizer, settings.decoder)
    _require_parents(stages[0], settings, run, start)

    from drivewm.training.stages import train_stages  # after the checks, which need not wait for torch

    device = choose_device(device)
    headers = train_stages(
        stages,
        settings,
        corpus,
        run,
        start=start,
        seed=seed,
        device=device,
        workers=workers,
        restart=restart,
        ray=ray,
    )
    summary = {
        name: header.model_dump(include={"identity", "step", "held_out"}) for name, header in headers.items()
    }
    result = {"out": str(out), "missing_frames": sum(log.missing_frames for log in corpus.logs), "stages": summary}
    with noting_skipped() as skipped:
        note_skipped(cause for header in headers.values() for cause in header.skipped_files)
        if "jepa" in stages and os.environ.get("RANK", "0") == "0":
            from drivewm.report.lidar import write_lidar_report

            report = write_lidar_report(run.folder / "jepa.html", run, corpus, headers["jepa"].held_out)
            result["report"] = str(report)
    return result | {"skipped_files": sorted(skipped)}


def _sensors_of(corpus: Corpus) -> list[str]:
    """Overrides that leave out a sensor which no log has."""
    rigs = [log.rig for log in corpus.logs]
    if not any(rig.lidar for rig in rigs):
        return ["tokenizer.lidar=false"]
    return [] if any(rig.cameras for rig in rigs) else ["tokenizer.cameras=0"]


def _settings_of(run: Run) -> list[str]:
    trained = [stage for stage in STAGES if run.path(stage).is_file()]
    if not trained:
        raise InputError(f"--model {run.folder}: holds no trained stage")
    return [f"{stage}={json.dumps(run.config(stage)['model'])}" for stage in trained]


def _require_parents(stage: str, settings: Config, run: Run, start: Run | None) -> None:
    """In the run itself, or else in the one that is fine-tuned."""
    for parent in settings.parents(stage):
        (start if start and not run.path(parent).exists() else run).header(parent)
