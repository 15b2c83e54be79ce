"""`drivewm train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drivewm.api.config import check_at_least, choose_device, load_config
from drivewm.core.checkpoint import Run
from drivewm.core.errors import InputError
from drivewm.data.readers import open_data
from drivewm.training.config import STAGES


def train(
    stage: str,
    *,
    data: str | Path,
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
    """Train one stage, or "all", on the first `limit` logs. A rerun resumes; `restart` trains afresh."""
    if stage != "all" and stage not in STAGES:
        raise InputError(f"unknown stage {stage!r}; choose from {', '.join(STAGES)}, all")
    check_at_least(1, steps=steps, limit=limit)
    check_at_least(0, seed=seed, workers=workers)
    stages = list(STAGES) if stage == "all" else [stage]
    settings = load_config(config, [*overrides, *(f"train.{name}.steps={steps}" for name in stages if steps)])
    logs, run = open_data(data).logs[:limit], Run(Path(out))
    for parent in STAGES[stages[0]]:
        run.header(parent)

    from drivewm.training.stages import train_stages  # after the checks, which need not wait for torch

    device = choose_device(device)
    headers = train_stages(stages, settings, logs, run, seed=seed, device=device, workers=workers, restart=restart)
    summary = {
        name: header.model_dump(include={"identity", "step", "held_out"}) for name, header in headers.items()
    }
    return {"out": str(out), "stages": summary}
