"""Bringing the stages of the run that is fine-tuned into the new run, wherever they still fit."""

import shutil
from collections.abc import Collection

from drivewm.core.checkpoint import CAPTIONS, Run, read_header, rewrite_header
from drivewm.core.files import replacing
from drivewm.training.config import OF_SENSOR, STAGES, TrainingConfig


def _copy(name: str, run: Run, start: Run) -> None:
    with replacing(run.folder / name) as scratch:
        shutil.copyfile(start.folder / name, scratch)


def is_carried(stage: str, run: Run, start: Run | None) -> bool:
    """Whether the run's checkpoint is only a copy of the start's, which training may replace."""
    if not (start and run.path(stage).is_file() and start.path(stage).is_file()):
        return False
    return read_header(run.path(stage)).identity == read_header(start.path(stage)).identity


def bring_parents(stage: str, config: TrainingConfig, run: Run, start: Run, trained: Collection[str]) -> None:
    """The stages that this one builds on come along unchanged, unless they are about to be `trained`."""
    for parent in config.parents(stage):
        if parent not in trained and not run.path(parent).exists():
            bring_parents(parent, config, run, start, trained)
            _copy(run.path(parent).name, run, start)


def carry_the_rest(run: Run, start: Run, kept_sensor: str | None) -> list[str]:
    """Copy each stage that was not trained, if its parents are unchanged. Returns those whose parents are not."""
    outdated = []
    if (start.folder / CAPTIONS).is_file() and not (run.folder / CAPTIONS).exists():
        _copy(CAPTIONS, run, start)
    for stage in STAGES:  # parents come first
        if not start.path(stage).is_file() or (run.path(stage).exists() and not is_carried(stage, run, start)):
            continue
        header = read_header((run if run.path(stage).exists() else start).path(stage))
        parents = {
            name: read_header(run.path(name)).identity
            for name in header.provenance.parents
            if run.path(name).exists()
        }
        if parents == header.provenance.parents:
            if not run.path(stage).exists():
                _copy(run.path(stage).name, run, start)
        elif stage in OF_SENSOR.get(kept_sensor or "", ()):
            provenance = header.provenance.model_copy(update={"parents": parents})
            rewrite_header(
                start.path(stage), run.path(stage), header.model_copy(update={"provenance": provenance})
            )
        else:
            run.path(stage).unlink(missing_ok=True)
            outdated.append(stage)
    return outdated
