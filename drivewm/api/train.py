"""`drivewm train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.api.config import check_at_least, choose_device, load_config
from drivewm.core.checkpoint import Run
from drivewm.core.errors import InputError, reading
from drivewm.data.readers import Paths, open_corpus
from drivewm.training.config import LIDAR_STAGES, STAGES, WORLD_MODEL_STAGES, check_bev_fits, check_decoder_fits


def train(
    stage: str,
    *,
    data: Paths,
    out: str | Path,
    config: str | Path = "tiny",
    overrides: Sequence[str] = (),
    steps: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: int = 0,
    restart: bool = False,
) -> dict[str, Any]:
    """Train one stage, or "all", on one or more data sets. A rerun resumes; `restart` trains afresh."""
    if stage != "all" and stage not in STAGES:
        raise InputError(f"unknown stage {stage!r}; choose from {', '.join(STAGES)}, all")
    check_at_least(1, steps=steps, limit=limit)
    check_at_least(0, seed=seed, workers=workers)
    stages = list(WORLD_MODEL_STAGES) if stage == "all" else [stage]
    settings = load_config(config, [*overrides, *(f"train.{name}.steps={steps}" for name in stages if steps)])
    if stage == "all":  # a misfit would otherwise show only after the first stages have trained
        with reading(f"config {config}"):
            check_bev_fits(settings.jepa, settings.tokenizer)
            check_decoder_fits(settings.tokenizer, settings.decoder)
    corpus, run = open_corpus(data, limit), Run(Path(out))
    corpus.require(camera=stage not in LIDAR_STAGES, poses=stage in ("world", "decoder", "all"))
    for parent in settings.parents(stages[0]):
        run.header(parent)

    from drivewm.training.stages import train_stages  # after the checks, which need not wait for torch

    device = choose_device(device)
    headers = train_stages(
        stages, settings, corpus, run, seed=seed, device=device, workers=workers, restart=restart
    )
    summary = {
        name: header.model_dump(include={"identity", "step", "held_out"}) for name, header in headers.items()
    }
    result = {"out": str(out), "missing_frames": sum(log.missing_frames for log in corpus.logs), "stages": summary}
    if "jepa" in stages:
        from drivewm.report.lidar import write_lidar_report

        result["report"] = str(write_lidar_report(run.folder / "jepa.html", run, corpus, headers["jepa"].held_out))
    return result
