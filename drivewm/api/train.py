"""`drivewm train`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.api.config import SHIPPED, Config, check_at_least, choose_device, find_run, load_config
from drivewm.api.fine_tuning import needs_simulated_logs, settings_of, simulated_logs, what_changed
from drivewm.core.checkpoint import Header, Run
from drivewm.core.errors import InputError, reading
from drivewm.core.progress import note_skipped, noting_skipped
from drivewm.data.readers import Corpus, Paths, open_corpus
from drivewm.training.config import (
    FAMILIES,
    INFERRING_ACTIONS,
    LIDAR_STAGES,
    NEEDING_OBJECTS,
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
    lengths = [f"train.{name}.steps={steps}" for name in STAGES if steps]
    implied = settings_of(start) if start else _sensors_of(corpus)
    settings = load_config(config, [*implied, *_launcher_settings(), *overrides, *lengths])
    stages = _stages(stage, settings, corpus, start)
    _check(stages, settings, corpus, run, start, f"config {config}" if stage == "all" else None)

    from drivewm.training.spreading import join_processes
    from drivewm.training.stages import train_stages  # after the checks, which need not wait for torch

    device, simulated = choose_device(device), Corpus([], [])
    processes, _ = join_processes(device)
    with processes.main_process_first():
        corpus, model_labelled = _labelled(stages, settings, corpus, run, start, device)
        if start and needs_simulated_logs(stages, settings, corpus, start):
            simulated = simulated_logs(settings, config, overrides, run, start, max(workers, 1))
    mixed = Corpus(corpus.training + simulated.training, corpus.held_out + simulated.held_out)
    if stage == "all":
        stages = _stages(stage, settings, mixed, start)
    options: dict[str, Any] = {"seed": seed, "device": device, "workers": workers, "restart": restart, "ray": ray}
    trained = train_stages(stages, settings, mixed, run, start=start, simulated=simulated.logs, **options)

    result = _summary(trained.headers, run, corpus, with_report=processes.is_main_process)
    if model_labelled:
        result["model_labelled_logs"] = model_labelled
    if start and processes.is_main_process:
        result |= what_changed(trained, start, simulated)
    return result


def _launcher_settings() -> list[str]:
    """`accelerate launch` passes its options on in the environment."""
    asked = {
        "shard=true": ("ACCELERATE_USE_FSDP", "true"),
        "precision=bf16": ("ACCELERATE_MIXED_PRECISION", "bf16"),
    }
    return [
        f"train.{name}.{it}" for it, (key, on) in asked.items() if os.environ.get(key) == on for name in STAGES
    ]


def _stages(stage: str, settings: Config, corpus: Corpus, start: Run | None) -> list[str]:
    if stage != "all":
        return [stage]
    return settings.world_model_stages(corpus, has_objects=bool(start and start.has("objects")))


def _check(
    stages: list[str], settings: Config, corpus: Corpus, run: Run, start: Run | None, chain: str | None
) -> None:
    """Refuse what would fail later. `chain` names the config, if all stages must fit each other."""
    first = stages[0]
    if "tokenizer" in stages:
        corpus.require(lidar=settings.tokenizer.lidar, camera=settings.tokenizer.cameras > 0)
    if first in FAMILIES and not chain:
        corpus.require(camera=True, lidar="signals" in FAMILIES[first], advice="signals" in FAMILIES[first])
    infers = "latent-actions" in stages or run.path("latent-actions").exists()
    posed = {"paths", "casting", "policy", "jepa-ac", *(() if infers else INFERRING_ACTIONS)}
    corpus.require(poses=bool(posed & {*stages}))
    if chain:  # a misfit would otherwise show only after the first stages have trained
        with reading(chain):
            check_bev_fits(settings.jepa, settings.tokenizer)
            check_decoder_fits(settings.tokenizer, settings.decoder)
    for parent in settings.parents(first):  # in the run itself, or else in the one that is fine-tuned
        (start if start and not run.path(parent).exists() else run).header(parent)


def _labelled(
    stages: list[str], settings: Config, corpus: Corpus, run: Run, start: Run | None, device: str
) -> tuple[Corpus, int]:
    """The corpus with model-labelled tracks where it has no labels, and how many logs got them."""
    from drivewm.training.model_labels import can_be_labelled, with_model_labels

    count = sum(map(can_be_labelled, corpus.logs)) if {*stages} & {*NEEDING_OBJECTS} else 0
    labeller = next((each for each in (start, run, SHIPPED) if each and each.has("objects")), None)
    if not (count and labeller and settings.tokenizer.lidar):
        return corpus, 0
    return with_model_labels(corpus, labeller, run.folder / "cache" / "model-labels", device), count


def _summary(headers: dict[str, Header], run: Run, corpus: Corpus, with_report: bool) -> dict[str, Any]:
    stages = {
        name: header.model_dump(include={"identity", "step", "held_out"}) for name, header in headers.items()
    }
    missing = sum(log.missing_frames for log in corpus.logs)
    result = {"out": str(run.folder), "missing_frames": missing, "stages": stages}
    with noting_skipped() as skipped:
        note_skipped(cause for header in headers.values() for cause in header.skipped_files)
        if "jepa" in headers and with_report:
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
