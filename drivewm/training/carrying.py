"""Bringing the stages of the run that is fine-tuned into the new run, wherever they still fit."""

import shutil
from collections.abc import Collection

from drivewm.core.checkpoint import CAPTIONS, Run, read_header, rewrite_header
from drivewm.core.files import replacing
from drivewm.training.config import OF_SENSOR, STAGES


def _copy(name: str, run: Run, start: Run) -> None:
    with replacing(run.folder / name) as scratch:
        shutil.copyfile(start.folder / name, scratch)


def is_carried(stage: str, run: Run, start: Run | None) -> bool:
    """Whether the run's checkpoint is only a copy of the start's, which training may replace."""
    if not (start and run.path(stage).is_file() and start.path(stage).is_file()):
        return False
    return read_header(run.path(stage)).identity == read_header(start.path(stage)).identity


def carry_stages(run: Run, start: Run, trained: Collection[str] = (), kept_sensor: str | None = None) -> list[str]:
    """Copy each stage that is not `trained` here, if its parents are unchanged. Returns those that do not fit.

    The stages of a `kept_sensor` also fit a new tokenizer, since its part for that sensor is the old one's.
    """
    if (start.folder / CAPTIONS).is_file() and not (run.folder / CAPTIONS).exists():
        _copy(CAPTIONS, run, start)
    misfits = []
    for stage in STAGES:  # parents come first
        has_its_own = run.path(stage).exists() and not is_carried(stage, run, start)
        if stage in trained or has_its_own or not start.path(stage).is_file():
            continue
        if not _carry(stage, run, start, stage in OF_SENSOR.get(kept_sensor or "", ())):
            run.path(stage).unlink(missing_ok=True)
            misfits.append(stage)
    return misfits


def _carry(stage: str, run: Run, start: Run, fits_any_parent: bool) -> bool:
    present = run.path(stage).exists()
    header = read_header((run if present else start).path(stage))
    if not all(run.path(parent).exists() for parent in header.provenance.parents):
        return False
    parents = {parent: read_header(run.path(parent)).identity for parent in header.provenance.parents}
    if parents == header.provenance.parents:
        if not present:
            _copy(run.path(stage).name, run, start)
    elif fits_any_parent:
        provenance = header.provenance.model_copy(update={"parents": parents})
        rewrite_header(start.path(stage), run.path(stage), header.model_copy(update={"provenance": provenance}))
    return fits_any_parent or parents == header.provenance.parents
